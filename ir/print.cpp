#include "ir/print.h"

#include <fmt/core.h>

#include <algorithm>
#include <type_traits>
#include <unordered_map>

#include "ir/text.h"

namespace kc {
namespace {

constexpr int atom_precedence = 12;

std::string listed(const auto& items, const auto& text_of) { return join(items, ", ", text_of); }

std::string constant_text(const Expr& e) {
  const auto lane_text = [&](Bits bits) { return value_text(e->type.scalar, bits); };
  return as_integer(e) || as_real(e) ? lane_text(e->data[0]) : "<" + listed(e->data, lane_text) + ">";
}

std::string mask_text(uint64_t mask, int lanes) {
  return (mask & all_lanes(lanes)) == all_lanes(lanes) ? "" : fmt::format(", mask {:#x}", mask);
}

class Printer {
 public:
  std::string text;

  /// The roots as text. Values that are used twice, or are long, are first given a line and a number of their own.
  std::vector<std::string> values(const std::vector<Expr>& roots, bool one_line = false) {
    const std::vector<Expr> order = postorder(roots);
    std::unordered_map<Expr, int> uses;
    for (const Expr& e : order) {
      for (const Expr& arg : e->args) ++uses[arg];
    }
    parts_.clear();
    for (const Expr& e : order) {
      Part part = part_of(e);
      if (one_line && part.text.size() > 200) {
        part = {part.text.substr(0, 100) + "..."};
      } else if (!one_line && uses[e] > 0 && part.text.size() > (uses[e] > 1 ? 24 : 60)) {
        line(fmt::format("%{} = {}", ++numbered_, part.text));
        part = {fmt::format("%{}", numbered_)};
      }
      parts_[e] = std::move(part);
    }
    std::vector<std::string> texts;
    texts.reserve(roots.size());
    for (const Expr& root : roots) texts.push_back(parts_.at(root).text);
    return texts;
  }

  std::string declarations(const std::vector<TensorRef>& tensors) {
    return listed(tensors, [&](const TensorRef& tensor) { return name(tensor) + ": " + type_string(*tensor); });
  }

  std::string name(const Expr& var) { return name(var.get(), var->name); }

  template <typename Statement>
  void nested(const std::string& head, const std::vector<Statement>& body) {
    line(head + " {");
    ++depth_;
    for (const Statement& statement : body) {
      std::visit([&](const auto& s) { print(s); }, static_cast<const typename Statement::variant&>(statement));
    }
    --depth_;
    line("}");
  }

 private:
  struct Part {
    std::string text;
    int precedence = atom_precedence;
  };

  void line(const std::string& content) { text += std::string(2 * depth_, ' ') + content + "\n"; }
  std::string value(const Expr& e) { return values({e})[0]; }
  std::string name(const TensorRef& tensor) { return name(tensor.get(), tensor->name); }

  std::string name(const void* object, const std::string& wanted) {
    const auto [entry, is_new] = names_.try_emplace(object, wanted);
    if (is_new && name_uses_[wanted]++ > 0) entry->second = fmt::format("{}.{}", wanted, name_uses_[wanted] - 1);
    return entry->second;
  }

  std::string operand(const Expr& e, int precedence) {
    const Part& part = parts_.at(e);
    return part.precedence < precedence ? "(" + part.text + ")" : part.text;
  }

  Part part_of(const Expr& e) {
    const OpInfo& op = info(e->op);
    if (!op.symbol.empty() && op.arity == 1) return {std::string(op.symbol) + operand(e[0], atom_precedence), 11};
    if (!op.symbol.empty()) {
      return {fmt::format("{} {} {}", operand(e[0], op.precedence), op.symbol, operand(e[1], op.precedence + 1)),
              op.precedence};
    }
    const auto plain = [&](const Expr& arg) { return operand(arg, 0); };
    const std::string args = listed(e->args, plain);
    switch (e->op) {
      case Op::Const: return {constant_text(e)};
      case Op::Var: return {name(e)};
      case Op::Read: return {element(e->tensor, args)};
      case Op::Reduce:
        return {fmt::format("{}[{} <= {} < {}]({})", name_of(reduction_of(e)), plain(e[1]), plain(e[0]), plain(e[2]),
                            listed(std::span(e->args).subspan(3), plain))};
      case Op::Select: return {fmt::format("{} ? {} : {}", operand(e[0], 2), operand(e[1], 2), operand(e[2], 1)), 1};
      case Op::Cast:
      case Op::Broadcast: return {fmt::format("{}({})", to_string(e->type), args)};
      case Op::Bitcast: return {fmt::format("bitcast({}, {})", to_string(e->type), args)};
      case Op::Shuffle:
        return {fmt::format("shuffle({}, <{}>)", args, listed(e->data, [](Wide lane) { return to_string(lane); }))};
      case Op::Load: return {memory(e->tensor, args, e->type, e->data[0])};
      case Op::Gather: return {fmt::format("gather({}, {})", name(e->tensor), args)};
      default: return {fmt::format("{}({})", op.name, args)};
    }
  }

  std::string element(const TensorRef& tensor, const std::string& indices) {
    return indices.empty() ? name(tensor) : fmt::format("{}[{}]", name(tensor), indices);
  }

  std::string memory(const TensorRef& tensor, const std::string& offset, Type type, uint64_t mask) {
    return fmt::format("{}[{} : {}{}]", name(tensor), offset, to_string(type), mask_text(mask, type.lanes));
  }

  std::string axis_text(const Axis& axis) {
    constexpr const char* kinds[] = {"", "sequential ", "reduction "};
    return fmt::format("{}{} < {}", kinds[static_cast<int>(axis.kind)], name(axis.index), axis.extent);
  }

  void print(const Node& node) {
    line(fmt::format("node {} [{}] {{  // line {}", node.name,
                     listed(node.axes, [&](const Axis& axis) { return axis_text(axis); }), node.location().line));
    ++depth_;
    const std::vector<std::string> texts = values(expressions(node));
    auto next = texts.begin();
    for (const Write& write : node.writes) {
      const std::string place = element(write.tensor, listed(write.indices, [&](const Expr&) { return *next++; }));
      line(fmt::format("{} {} {}", place, write.accumulate ? "+=" : "=", *next++));
    }
    for (const Carry& carry : node.carries) {
      line(fmt::format("carry {} = {}, then {}", name(carry.state), next[0], next[1]));
      next += 2;
    }
    --depth_;
    line("}");
  }

  void print(const Transform& transform) {
    constexpr const char* kinds[] = {"fft", "ifft", "rfft", "irfft"};
    line(fmt::format("{} = {}({}, axis = {})  // line {}", declarations({transform.output}),
                     kinds[static_cast<int>(transform.kind)], name(transform.input), transform.dimension,
                     transform.location.line));
  }

  void print(const Repeat& repeat) {
    const auto carried_text = [&](const Carried& c) {
      return fmt::format("{} = {} then {} -> {}", name(c.current), name(c.initial), name(c.next), name(c.result));
    };
    nested(fmt::format("repeat {} with {}", axis_text(repeat.counter), listed(repeat.carried, carried_text)),
           repeat.body);
  }

  void print(const For& loop) {
    nested(fmt::format("{}for {} <= {} < {}{}", loop.parallel ? "parallel " : "", value(loop.first), name(loop.index),
                       value(loop.end), loop.condition ? " while " + value(loop.condition) : ""),
           loop.body);
  }

  void print(const If& branch) {
    nested("if " + value(branch.condition), branch.then);
    if (!branch.otherwise.empty()) nested("else", branch.otherwise);
  }

  void print(const Allocate& allocate) { nested("allocate " + declarations({allocate.buffer}), allocate.body); }

  void print(const Assign& assign) {
    const size_t start = text.size();
    const std::vector<std::string> texts = values(expressions(Stmt(assign)));
    auto next = texts.begin();
    for (const Set& set : assign.sets) line(fmt::format("{} = {}", name(set.variable), *next++));
    for (const Store& store : assign.stores) {
      line(fmt::format("{} = {}{}", memory(store.buffer, next[0], store.value->type, store.mask), next[1],
                       store.streaming ? "  // streaming" : ""));
      next += 2;
    }
    if (text.size() > start) text.insert(text.find('\n', start), fmt::format("  // line {}", assign.location.line));
  }

  void print(const Prefetch& prefetch) { line("prefetch " + element(prefetch.buffer, value(prefetch.offset))); }

  /// A transfer statement, by its operands.
  template <typename T>
  void print(const T& transfer) {
    std::string head = std::is_same_v<T, Wait> ? "wait" : std::is_same_v<T, Signal> ? "signal" : "receive";
    if constexpr (std::is_same_v<T, Invoke>) head = "invoke";
    if constexpr (std::is_same_v<T, Copy>) {
      head = (transfer.direction == cell::Direction::Get ? "get " : "put ") + name(transfer.local);
    }
    const std::vector<std::string> texts = values(expressions(Stmt(transfer)));
    line(fmt::format("{}({})", head, join(texts, ", ")));
  }

  int depth_ = 0;
  int numbered_ = 0;
  std::unordered_map<Expr, Part> parts_;
  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<std::string, int> name_uses_;
};

}  // namespace

std::string to_string(Wide value) { return fmt::format("{}", value); }

std::string to_string(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.scalar)) : fmt::format("{}x{}", name_of(type.scalar), type.lanes);
}

std::string value_text(Scalar type, Bits bits) {
  if (type == Scalar::Bool) return bits != 0 ? "true" : "false";
  if (type == Scalar::F32) return fmt::format("{}", static_cast<float>(to_double(type, bits)));
  return type == Scalar::F64 ? fmt::format("{}", to_double(type, bits)) : to_string(to_integer(type, bits));
}

std::string type_string(const Tensor& tensor) {
  const std::string element(name_of(tensor.element, tensor.complex));
  const auto extents = std::span(tensor.shape).first(tensor.rank() - (tensor.complex ? 1 : 0));
  return extents.empty() ? element : element + "[" + listed(extents, [](Wide n) { return to_string(n); }) + "]";
}

std::string to_string(const Expr& e) { return Printer().values({e}, true)[0]; }

std::string to_string(const Graph& graph) {
  Printer printer;
  const std::string inputs = printer.declarations(graph.inputs);
  printer.nested(fmt::format("kernel {}({}) -> ({})", graph.name, inputs, printer.declarations(graph.outputs)),
                 graph.steps);
  return printer.text;
}

std::string to_string(const Function& function) {
  Printer printer;
  const std::string indices = listed(function.indices, [&](const Expr& index) { return printer.name(index); });
  printer.nested(fmt::format("function {}({}{}{})", function.name, printer.declarations(function.buffers),
                             indices.empty() ? "" : "; ", indices),
                 function.body);
  return printer.text;
}

}  // namespace kc
