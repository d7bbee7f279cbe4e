#include "backends/report/work.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/print.h"

namespace kc {
namespace {

bool is_arithmetic(const Expr& e) {
  return (is_lanewise(e->op) && e->op != Op::Cast && e->op != Op::Bitcast && e->op != Op::Neg) || e->op == Op::Reduce;
}

/// An integer can be computed in the narrowest type that holds it.
int needed_bytes(const Expr& e) {
  if (is_float(e->type.scalar)) return bytes_of(e->type.scalar);
  int bytes = 1;
  while (bytes < 8 && e->range.hi - e->range.lo >= Wide{1} << 8 * bytes) bytes *= 2;
  return bytes;
}

/// Tells how many times each expression of a node has to be evaluated.
class Repetitions {
 public:
  explicit Repetitions(const Node& node) {
    for (const Axis& axis : node.axes) add_index(axis.index, static_cast<double>(axis.extent));
    for (const Carry& carry : node.carries) indices_of_[carry.state] = all_lanes(static_cast<int>(extents_.size()));
    const std::vector<Expr> order = postorder(expressions(node));
    for (const Expr& e : order) {
      if (e->op == Op::Reduce) add_index(e[0], static_cast<double>(std::max<Wide>(e[2]->range.hi - e[1]->range.lo, 0)));
    }
    for (const Expr& e : order) {
      uint64_t indices = indices_of_[e];
      for (const Expr& arg : e->args) indices |= indices_of_[arg];
      indices_of_[e] = e->op == Op::Reduce ? indices & ~indices_of_[e[0]] : indices;
    }
  }

  /// A reduction has one operation fewer than it has terms.
  double of(const Expr& e) {
    const double values = points(indices_of_[e]);
    return e->op == Op::Reduce ? std::max(points(indices_of_[e] | indices_of_[e[0]]) - values, 0.0) : values;
  }

 private:
  [[nodiscard]] double points(uint64_t indices) const {
    double count = 1;
    for (size_t i = 0; i < extents_.size(); ++i) count *= (indices >> i & 1) != 0 ? extents_[i] : 1;
    return count;
  }

  void add_index(const Expr& index, double extent) {
    if (extents_.size() == 64 || indices_of_.contains(index)) return;
    indices_of_[index] = uint64_t{1} << extents_.size();
    extents_.push_back(extent);
  }

  std::vector<double> extents_;
  std::unordered_map<Expr, uint64_t> indices_of_;
};

void count_node(const Node& node, double times, Work& work) {
  const auto add = [&](const Expr& value, double count) {
    work.operations += times * count;
    work.operation_bytes += times * count * needed_bytes(value);
    if (is_float(value->type.scalar)) work.float_operations += times * count;
  };
  std::vector<Expr> values;
  for (const Write& write : node.writes) {
    values.push_back(write.value);
    if (write.accumulate) add(write.value, static_cast<double>(node.points()));
  }
  for (const Carry& carry : node.carries) values.push_back(carry.next);
  Repetitions repetitions(node);
  for (const Expr& e : postorder(values)) {
    const bool on_indices = !e->reads_memory && !is_float(e->type.scalar);
    if (is_arithmetic(e) && !on_indices) add(e, repetitions.of(e) * (e->op == Op::Fma ? 2 : 1));
  }
}

void count_steps(const std::vector<Step>& steps, double times, Work& work) {
  for (const Step& step : steps) {
    if (const auto* node = std::get_if<Node>(&step)) count_node(*node, times, work);
    if (const auto* loop = std::get_if<Repeat>(&step))
      count_steps(loop->body, times * static_cast<double>(loop->counter.extent), work);
  }
}

class DiagramBuilder {
 public:
  explicit DiagramBuilder(const Graph& graph) {
    for (const TensorRef& input : graph.inputs) sources_[input] = {add_data(*input, "argument")};
    add_steps(graph.steps, "");
    for (const TensorRef& output : graph.outputs) connect(output, add_data(*output, "argument"));
  }

  Diagram diagram;

 private:
  int add(Diagram::Vertex vertex) {
    diagram.vertices.push_back(std::move(vertex));
    return static_cast<int>(diagram.vertices.size()) - 1;
  }

  int add_data(const Tensor& tensor, const char* group) {
    return add({tensor.name + ": " + type_string(tensor), group, {tensor.location}, true});
  }

  void connect(const TensorRef& tensor, int to) {
    if (tensor->role == Role::Table && !sources_.contains(tensor)) sources_[tensor] = {add_data(*tensor, "table")};
    for (const int from : sources_[tensor]) {
      const bool named = diagram.vertices[from].is_data || diagram.vertices[to].is_data;
      diagram.edges.push_back({from, to, named ? "" : type_string(*tensor)});
    }
  }

  void add_steps(const std::vector<Step>& steps, const std::string& group) {
    for (const Step& step : steps) {
      if (const auto* loop = std::get_if<Repeat>(&step)) {
        for (const Carried& carried : loop->carried) sources_[carried.current] = sources_[carried.initial];
        add_steps(loop->body, "repeated " + std::to_string(loop->counter.extent) + " times");
        for (const Carried& carried : loop->carried) sources_[carried.result] = sources_[carried.next];
        continue;
      }
      const auto* node = std::get_if<Node>(&step);
      const int vertex =
          node ? add({node->name, group, node->origins}) : add({"fft", group, {std::get<Transform>(step).location}});
      for (const TensorRef& input : inputs_of(step)) connect(input, vertex);
      for (const TensorRef& output : outputs_of(step)) sources_[output] = {vertex};
    }
  }

  std::unordered_map<TensorRef, std::vector<int>> sources_;
};

}  // namespace

Work count_work(const Graph& graph) {
  Work work;
  count_steps(graph.steps, 1, work);
  for (const auto* arguments : {&graph.inputs, &graph.outputs}) {
    for (const TensorRef& tensor : *arguments) work.argument_bytes += static_cast<double>(tensor->bytes());
  }
  return work;
}

Diagram diagram_of(const Graph& graph) { return DiagramBuilder(graph).diagram; }

Diagram diagram_of(const std::vector<UnitGrid>& grids) {
  Diagram diagram;
  for (const UnitGrid& grid : grids) {
    std::map<std::pair<int, int>, int> vertices;
    for (const UnitGrid::Unit& unit : grid.units) {
      if (unit.lines.empty()) continue;
      std::string label;
      for (const std::string& line : unit.lines) label += (label.empty() ? "" : "\n") + line;
      vertices[{unit.row, unit.column}] = static_cast<int>(diagram.vertices.size());
      diagram.vertices.push_back(
          {label, (grids.size() > 1 ? grid.title + ", row " : "row ") + std::to_string(unit.row), unit.origins});
    }
    std::set<std::pair<int, int>> joined;
    for (const UnitGrid::Route& route : grid.routes) {
      const auto from = vertices.find({route.from_row, route.from_column});
      const auto to = vertices.find({route.to_row, route.to_column});
      if (from == vertices.end() || to == vertices.end() || !joined.emplace(from->second, to->second).second) continue;
      diagram.edges.push_back({from->second, to->second});
    }
  }
  return diagram;
}

}  // namespace kc
