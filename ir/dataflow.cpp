#include "ir/dataflow.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/range/iterator_range.hpp>
#include <unordered_map>

namespace kc {

/// A vertex for each step, and an edge, labelled with the tensor, from its producer to each consumer.
struct Dataflow::Edges {
  boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property, TensorRef> graph;
  std::unordered_map<TensorRef, int> producers;
};

Dataflow::Dataflow(const std::vector<Step>& steps) : edges_(std::make_unique<Edges>()) {
  for (const Step& step : steps) {
    const auto vertex = static_cast<int>(boost::add_vertex(edges_->graph));
    for (const TensorRef& tensor : inputs_of(step)) {
      if (const auto source = producer(tensor)) boost::add_edge(*source, vertex, tensor, edges_->graph);
    }
    for (const TensorRef& tensor : outputs_of(step)) edges_->producers[tensor] = vertex;
  }
}

Dataflow::~Dataflow() = default;

std::optional<int> Dataflow::producer(const TensorRef& tensor) const {
  const auto found = edges_->producers.find(tensor);
  return found == edges_->producers.end() ? std::nullopt : std::optional(found->second);
}

std::vector<int> Dataflow::consumers(const TensorRef& tensor) const {
  std::vector<int> steps;
  const auto& graph = edges_->graph;
  if (const auto source = producer(tensor)) {
    for (const auto edge : boost::make_iterator_range(boost::out_edges(*source, graph))) {
      if (graph[edge] == tensor) steps.push_back(static_cast<int>(boost::target(edge, graph)));
    }
  }
  return steps;
}

std::vector<bool> Dataflow::needed_for(const std::vector<TensorRef>& tensors) const {
  const auto& graph = edges_->graph;
  std::vector<bool> needed(boost::num_vertices(graph));
  for (const TensorRef& tensor : tensors) {
    if (const auto source = producer(tensor)) needed[*source] = true;
  }
  for (size_t step = needed.size(); step-- > 0;) {
    for (const auto consumer : boost::make_iterator_range(boost::adjacent_vertices(step, graph))) {
      if (needed[consumer]) needed[step] = true;
    }
  }
  return needed;
}

}  // namespace kc
