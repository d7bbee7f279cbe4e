#include "backends/cpu/loop_nest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "backends/report/units.h"
#include "ir/print.h"
#include "ir/simplify.h"
#include "ir/text.h"
#include "passes/vector/runs.h"

namespace kc::cpu {
namespace {

constexpr size_t longest_formula = 32;
constexpr size_t longest_range = 56;

std::string brief(const Expr& e) {
  const std::string text = to_string(e);
  return text.size() > 64 ? text.substr(0, 61) + "..." : text;
}

bool only_sets_indices(const Assign& assign) {
  const auto is_index = [](const Set& set) { return set.value->type == Scalar::I64 && !set.value->reads_memory; };
  return assign.stores.empty() && std::ranges::all_of(assign.sets, is_index);
}

/// Whether it changes no array of the kernel, as the code that shares out tasks or keeps a long sum accurate does not.
bool only_keeps_books(const Block& block) {
  const auto is_book = [](const TensorRef& buffer) { return buffer->name == simd::runs_buffer_name; };
  bool works = false;
  for_each_statement(block, [&](const Stmt& stmt) {
    const auto* assign = std::get_if<Assign>(&stmt);
    works = works || (assign != nullptr && !std::ranges::all_of(assign->stores, is_book, &Store::buffer));
  });
  return !works;
}

/// As "dst = 4 x f32x16: 12 loads, 20 operations".
std::string summary(const Assign& assign) {
  std::vector<Expr> values;
  std::vector<std::string> targets;
  const auto add = [&](const std::string& name, const Expr& value) {
    values.push_back(value);
    if (std::ranges::count(targets, name) == 0) targets.push_back(name);
  };
  for (const Store& store : assign.stores) add(store.buffer->name, store.value);
  for (const Set& set : assign.sets) add(set.variable->name, set.value);
  std::pair<const char*, int> counts[] = {{"load", 0}, {"gather", 0}, {"shuffle", 0}, {"operation", 0}};
  for (const Expr& e : postorder(values, [](const Expr& one) { return one->op != Op::Load; })) {
    counts[0].second += e->op == Op::Load ? 1 : 0;
    counts[1].second += e->op == Op::Gather ? 1 : 0;
    counts[2].second += e->op == Op::Shuffle ? 1 : 0;
    counts[3].second += is_lanewise(e->op) && e->op != Op::Bitcast ? 1 : 0;
  }
  std::string text = targets[0] + (targets.size() > 1 ? ", " + targets[1] : "") + (targets.size() > 2 ? ", ..." : "");
  text += fmt::format(" = {} x {}", values.size(), to_string(values[0]->type));
  std::vector<std::string> amounts;
  for (const auto& [name, count] : counts) {
    if (count > 0) amounts.push_back(counted(count, name));
  }
  return amounts.empty() ? text : text + ": " + join(amounts, ", ");
}

class Outline {
 public:
  explicit Outline(const Tally& tally) : tally_(tally) {}

  Listing listing{"Loop nest"};

  void add(const Block& block, int depth) {
    for (const Stmt& stmt : block) {
      if (const auto* loop = std::get_if<For>(&stmt)) {
        line(depth, heading(*loop));
        add(loop->body, depth + 1);
      } else if (const auto* branch = std::get_if<If>(&stmt)) {
        if (branch->otherwise.empty() && only_keeps_books(branch->then)) {
          forget(branch->then);
          continue;
        }
        line(depth, "if " + brief(simplify(branch->condition, registers_)));
        add(branch->then, depth + 1);
        if (!branch->otherwise.empty()) line(depth, "else");
        add(branch->otherwise, depth + 1);
      } else if (const auto* allocate = std::get_if<Allocate>(&stmt)) {
        const Tensor& buffer = *allocate->buffer;
        const std::string size = bytes_text(static_cast<double>(buffer.bytes()));
        std::string type = type_string(buffer);
        if (type.size() > longest_range)
          type = fmt::format("{}[{}] at the planned sizes", to_string(Type(buffer.element)),
                             join(buffer.shape, ", ", [](int64_t extent) { return std::to_string(extent); }));
        if (buffer.name != simd::runs_buffer_name) {
          line(depth, fmt::format("buffer {}: {}, {}", buffer.name, type, size), buffer.location);
        }
        add(allocate->body, depth);
      } else if (const auto* assign = std::get_if<Assign>(&stmt); assign && !only_sets_indices(*assign)) {
        const std::vector<Location> lines = source_lines(*assign);
        line(depth, summary(*assign) + (lines.size() > 1 ? " (" + lines_text(lines) + ")" : ""),
             lines.size() == 1 ? lines[0] : assign->location);
      } else if (assign != nullptr) {
        for (const Set& set : assign->sets) remember(set);
      }
    }
  }

 private:
  /// A register that the code computes for itself means little to a reader, so a short formula stands in its place.
  void remember(const Set& set) {
    const Expr value = simplify(set.value, registers_);
    const auto is_opaque = [&](const Expr& variable) { return opaque_.contains(variable); };
    if (to_string(value).size() <= longest_formula && std::ranges::none_of(find_all({value}, Op::Var), is_opaque)) {
      registers_[set.variable] = value;
    } else {
      forget(set.variable);
    }
  }

  void forget(const Expr& variable) {
    registers_.erase(variable);
    opaque_.insert(variable);
  }

  void forget(const Block& block) {
    for (const Stmt& stmt : block) {
      if (!std::holds_alternative<Assign>(stmt)) continue;
      for (const Set& set : std::get<Assign>(stmt).sets) forget(set.variable);
    }
  }

  /// Where the bounds would tell nothing, the number of steps stands alone.
  [[nodiscard]] std::string heading(const For& loop) const {
    const Expr first = simplify(loop.first, registers_);
    const Expr end = simplify(loop.end, registers_);
    std::string range = fmt::format(
        "{}{} < {}", as_integer(first) == 0 ? "" : to_string(first) + " <= ", loop.index->name, to_string(end));
    if (range.size() > longest_range || (as_integer(first) == 0 && opaque_.contains(end))) range = loop.index->name;
    std::string text = (loop.parallel ? "parallel for " : "for ") + range;
    if (loop.condition) return text + " while " + brief(loop.condition);
    if (as_integer(first) && as_integer(end)) return text;
    const std::optional<double> trips = tally_.trips.at(&loop);
    if (!trips) return text + ": data decides the steps";
    return text + (*trips < 0.5 ? ": seldom a step" : ": about " + counted(std::llround(*trips), "step"));
  }

  void line(int depth, const std::string& text, Location origin = {}) {
    std::string whole = std::string(2 * depth, ' ') + text;
    if (whole == last_) {
      listing.text.resize(last_end_);
      listing.text += fmt::format(" ({} of these)\n", ++repeats_);
      return;
    }
    last_end_ = listing.text.size() + whole.size();
    listing.text += whole + "\n";
    listing.origins.push_back(origin);
    last_ = std::move(whole);
    repeats_ = 1;
  }

  const Tally& tally_;
  ExprMap registers_;
  std::set<Expr> opaque_;  ///< The registers that have no short formula.
  std::string last_;
  size_t last_end_ = 0;
  int repeats_ = 0;
};

}  // namespace

Listing loop_nest(const Function& function, const Tally& tally) {
  Outline outline(tally);
  outline.add(function.body, 1);
  return outline.listing;
}

int64_t buffer_bytes(const Block& block, int threads) {
  int64_t most = 0;
  for (const Stmt& stmt : block) {
    if (const auto* loop = std::get_if<For>(&stmt)) {
      most = std::max(most, loop->parallel ? threads * buffer_bytes(loop->body, 1) : buffer_bytes(loop->body, threads));
    } else if (const auto* branch = std::get_if<If>(&stmt)) {
      most = std::max({most, buffer_bytes(branch->then, threads), buffer_bytes(branch->otherwise, threads)});
    } else if (const auto* allocate = std::get_if<Allocate>(&stmt)) {
      most = std::max(most, allocate->buffer->bytes() + buffer_bytes(allocate->body, threads));
    }
  }
  return most;
}

bool has_parallel_loop(const Function& function) {
  bool found = false;
  for_each_statement(function.body, [&](const Stmt& stmt) {
    const auto* loop = std::get_if<For>(&stmt);
    found |= loop && loop->parallel;
  });
  return found;
}

}  // namespace kc::cpu
