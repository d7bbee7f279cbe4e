#include "backends/cpu/loop_nest.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/report/units.h"
#include "ir/print.h"

namespace kc::cpu {
namespace {

std::string brief(const Expr& e) {
  const std::string text = to_string(e);
  return text.size() > 36 ? text.substr(0, 33) + "..." : text;
}

/// As "dst = 4 f32x16 from src: 12 loads, 20 operations".
std::string summary(const Assign& assign) {
  std::vector<Expr> values;
  std::vector<std::string> targets;
  const auto add = [&](const std::string& name, const Expr& value) {
    values.push_back(value);
    if (std::ranges::count(targets, name) == 0) targets.push_back(name);
  };
  for (const Store& store : assign.stores) add(store.buffer->name, store.value);
  for (const Set& set : assign.sets) add(set.variable->name, set.value);
  if (values.empty()) return "nothing";
  std::pair<const char*, int> counts[] = {{"load", 0}, {"gather", 0}, {"shuffle", 0}, {"operation", 0}};
  for (const Expr& e : postorder(values, [](const Expr& one) { return one->op != Op::Load; })) {
    counts[0].second += e->op == Op::Load ? 1 : 0;
    counts[1].second += e->op == Op::Gather ? 1 : 0;
    counts[2].second += e->op == Op::Shuffle ? 1 : 0;
    counts[3].second += is_lanewise(e->op) && e->op != Op::Bitcast ? 1 : 0;
  }
  std::string text = targets[0] + (targets.size() > 1 ? ", " + targets[1] : "") + (targets.size() > 2 ? ", ..." : "");
  text += fmt::format(" = {} x {}", values.size(), to_string(values[0]->type));
  const char* separator = ": ";
  for (const auto& [name, count] : counts) {
    if (count > 0) text += fmt::format("{}{} {}{}", std::exchange(separator, ", "), count, name, count == 1 ? "" : "s");
  }
  return text;
}

class Outline {
 public:
  Listing listing{"Loop nest"};

  void add(const Block& block, int depth) {
    for (const Stmt& stmt : block) {
      if (const auto* loop = std::get_if<For>(&stmt)) {
        const std::string from = as_integer(loop->first) == 0 ? "" : brief(loop->first) + " <= ";
        line(depth, fmt::format("{}for {}{} < {}{}", loop->parallel ? "parallel " : "", from, loop->index->name,
                                brief(loop->end), loop->condition ? " while " + brief(loop->condition) : ""));
        add(loop->body, depth + 1);
      } else if (const auto* branch = std::get_if<If>(&stmt)) {
        line(depth, "if " + brief(branch->condition));
        add(branch->then, depth + 1);
        if (!branch->otherwise.empty()) line(depth, "else");
        add(branch->otherwise, depth + 1);
      } else if (const auto* allocate = std::get_if<Allocate>(&stmt)) {
        const Tensor& buffer = *allocate->buffer;
        line(depth,
             fmt::format("buffer {}: {}, {}", buffer.name, type_string(buffer),
                         bytes_text(static_cast<double>(buffer.bytes()))),
             buffer.location);
        add(allocate->body, depth);
      } else if (const auto* assign = std::get_if<Assign>(&stmt)) {
        line(depth, summary(*assign), assign->location);
      }
    }
  }

 private:
  void line(int depth, const std::string& text, Location origin = {}) {
    listing.text += std::string(2 * depth, ' ') + text + "\n";
    listing.origins.push_back(origin);
  }
};

}  // namespace

Listing loop_nest(const Function& function) {
  Outline outline;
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
