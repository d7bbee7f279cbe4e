#include "passes/terms/words.h"

#include <algorithm>
#include <map>

#include "ir/bounds.h"
#include "ir/simplify.h"

namespace kc::terms {
namespace {

/// Finds the Loads that an expression puts together, by the bit at which each starts. False if it does anything else.
bool find_parts(const Expr& e, int depth, std::map<Wide, Expr>& parts) {
  constexpr int most_parts = 8;
  if (e->op == Op::Or) {
    return depth < most_parts && find_parts(e[0], depth + 1, parts) && find_parts(e[1], depth + 1, parts);
  }
  const Expr& widened = e->op == Op::Shl ? e[0] : e;
  const std::optional<Wide> bit = e->op == Op::Shl ? as_integer(e[1]) : 0;
  if (!bit || widened->op != Op::Cast || widened[0]->range.lo < 0) return false;
  Expr element = widened[0];
  const int bits = bits_of(element->type.scalar);
  if (element->op == Op::Cast && bits_of(element[0]->type.scalar) == bits) element = element[0];
  return element->op == Op::Load && element->args.size() == 1 && is_integer(element->type.scalar) &&
         !is_word_load(element) && parts.emplace(*bit, element).second;
}

Expr as_one_load(const Expr& word) {
  std::map<Wide, Expr> parts;
  if (word->op != Op::Or || !is_unsigned(word->type.scalar) || !find_parts(word, 0, parts)) return {};
  const Expr& first = parts.begin()->second;
  const int bits = bits_of(first->type.scalar);
  int place = 0;
  for (const auto& [bit, part] : parts) {
    if (bit != place * bits || part->tensor != first->tensor || as_integer(simplify(part[0] - first[0])) != place) {
      return {};
    }
    ++place;
  }
  const bool is_whole = place * bits == bits_of(word->type.scalar) && first->tensor->role != Role::Table;
  return is_whole ? load(first->tensor, word->type, first[0]) : Expr();
}

bool is_multiple(const Expr& e, int64_t unit) {
  const Linear form = linear_form(e);
  return form.offset % unit == 0 && std::ranges::all_of(form.terms, [&](const auto& term) {
           const Expr& atom = term.first;
           return term.second % unit == 0 ||
                  (atom->op == Op::Mul && (is_multiple(atom[0], unit) || is_multiple(atom[1], unit)));
         });
}

Expr as_field(const Expr& widened, const Expr& index) {
  if (widened->op != Op::Cast || widened[0]->op != Op::Load) return {};
  const Expr& element = widened[0];
  const Tensor& tensor = *element->tensor;
  const Linear place = linear_form(element[0]);
  const int64_t fields = place.coefficient(index);
  const int bits = bits_of(tensor.element);
  // The rows of a crop may start anywhere, so there each row must be whole words.
  const Expr run = tensor.strides ? extent_of(tensor, tensor.rank() - 1) : elements_of(tensor);
  const auto picks_row = [&](const Expr& atom) {
    return tensor.strides && std::ranges::any_of(*tensor.strides, [&](const Expr& stride) {
             return stride->op == Op::Var && stride != run && depends_on(atom, stride);
           });
  };
  const auto keeps_to_words = [&](const auto& term) {
    return term.first == index ||
           ((picks_row(term.first) || is_multiple(term.first * term.second, fields)) && !depends_on(term.first, index));
  };
  if (!is_integer(tensor.element) || element->args.size() > 1 || is_word_load(element) ||
      (fields != 2 && fields != 4) || fields * bits > std::min(bits_of(widened->type.scalar), 32) ||
      tensor.role == Role::Table || tensor.values || !is_multiple(run, fields) ||
      !std::ranges::all_of(place.terms, keeps_to_words)) {
    return {};
  }
  const auto field = static_cast<int64_t>(floor_mod(place.offset, fields));
  const Scalar type = integer_type(static_cast<int>(fields) * bytes_of(tensor.element), is_signed(tensor.element));
  const Expr word = load(element->tensor, type, simplify(element[0] - field));
  const auto shifted = [&](Op op, const Expr& e, int64_t by) { return make(op, {e, constant(type, by * bits)}); };
  const Expr value = is_signed(type) ? shifted(Op::Shr, shifted(Op::Shl, word, fields - 1 - field), fields - 1)
                                     : make(Op::And, {shifted(Op::Shr, word, field), constant(type, (1 << bits) - 1)});
  return cast(widened->type.scalar, value);
}

}  // namespace

Expr word_of(Scalar type, const std::vector<Expr>& parts) {
  const int bytes = bytes_of(type) / static_cast<int>(parts.size());
  Expr word;
  for (int i = 0; i < std::ssize(parts); ++i) {
    const Expr bits = cast(type, cast(integer_type(bytes, false), parts[i]));
    word = word ? make(Op::Or, {word, make(Op::Shl, {bits, constant(type, 8 * bytes * i)})}) : bits;
  }
  return word;
}

std::vector<Expr> with_word_loads(const std::vector<Expr>& roots) {
  return rewrite(roots, [](const Expr& old, const std::vector<Expr>&) { return as_one_load(old); });
}

std::vector<Expr> with_fields_of_words(const std::vector<Expr>& roots, const Expr& index) {
  return rewrite(roots, [&](const Expr& old, const std::vector<Expr>&) { return as_field(old, index); });
}

bool is_word_load(const Expr& e) {
  return e->op == Op::Load && bytes_of(e->type.scalar) > bytes_of(e->tensor->element);
}

Expr word_from_parts(const Expr& load) {
  std::vector<Expr> parts;
  for (int i = 0; i < bytes_of(load->type.scalar) / bytes_of(load->tensor->element); ++i) {
    std::vector<Expr> args = load->args;
    args[0] = simplify(args[0] + i);
    parts.push_back(with_args(kc::load(load->tensor, load->tensor->element, args[0]), args));
  }
  return word_of(load->type.scalar, parts);
}

}  // namespace kc::terms
