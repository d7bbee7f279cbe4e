#include "backends/cpu/parts.h"

#include <algorithm>

namespace kc::cpu {
namespace {

// Sizes count expressions.
constexpr int64_t longest_whole_body = 12'000;
constexpr int64_t longest_part = 2000;
constexpr int64_t shortest_part = 100;

/// Inclusive bounds of the numbers that statements get in the order of the text.
struct Stretch {
  int64_t first = INT64_MAX;
  int64_t last = 0;

  void include(Stretch other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
  bool operator==(const Stretch&) const = default;
};

/// Of some statements and all that is inside them.
struct Summary {
  int64_t size = 0;
  Stretch own;
  Stretch reach;  ///< That, and every statement that mentions a register which they set.

  void include(const Summary& other) {
    size += other.size;
    own.include(other.own);
    reach.include(other.reach);
  }
};

std::vector<const Block*> blocks_inside(const Stmt& stmt) {
  const std::vector<Block*> blocks = blocks_of(const_cast<Stmt&>(stmt));
  return {blocks.begin(), blocks.end()};
}

/// Whether the block allocates a large buffer, outside any branch or parallel loop.
bool takes_scratch(const Block& block) {
  return std::ranges::any_of(block, [](const Stmt& stmt) {
    if (const auto* loop = std::get_if<For>(&stmt)) return !loop->parallel && takes_scratch(loop->body);
    const auto* allocate = std::get_if<Allocate>(&stmt);
    return allocate != nullptr &&
           (allocate->buffer->extents || allocate->buffer->bytes() > stack_limit || takes_scratch(allocate->body));
  });
}

class PartFinder {
 public:
  Parts run(const Block& body) && {
    int64_t number = 0;
    for_each_statement(body, [&](const Stmt& stmt) { note_mentions(stmt, number++); });
    if (summarise(body).size > longest_whole_body) divide(body);
    set_buffers_apart(body);
    return std::move(parts_);
  }

 private:
  void note_mentions(const Stmt& stmt, int64_t number) {
    const Stretch here{number, number};
    const std::vector<Expr> all = postorder(expressions(stmt));
    summaries_[&stmt] = {std::ssize(all), here, here};
    for (const Expr& e : all) {
      if (e->op == Op::Var) mentions_[e].include(here);
    }
    if (const auto* assign = std::get_if<Assign>(&stmt)) {
      for (const Set& set : assign->sets) mentions_[set.variable].include(here);
    }
  }

  Summary summarise(const Block& block) {
    Summary whole;
    for (const Stmt& stmt : block) {
      Summary& summary = summaries_.at(&stmt);
      if (const auto* assign = std::get_if<Assign>(&stmt)) {
        for (const Set& set : assign->sets) summary.reach.include(mentions_.at(set.variable));
      }
      for (const Block* inner : blocks_inside(stmt)) summary.include(summarise(*inner));
      whole.include(summary);
    }
    return whole;
  }

  /// The number of statements in the longest part that can start at this one, which may be 0.
  [[nodiscard]] size_t part_from(const Block& block, size_t first) const {
    size_t count = 0;
    Summary run;
    for (size_t next = first; next < block.size() && run.size < longest_whole_body; ++next) {
      run.include(summaries_.at(&block[next]));
      if (run.reach.first < run.own.first || run.size > (count > 0 ? longest_part : longest_whole_body)) break;
      if (run.reach == run.own && run.size >= shortest_part) count = next + 1 - first;
    }
    return count;
  }

  void divide(const Block& block) {
    for (size_t next = 0; next < block.size();) {
      const Stmt& stmt = block[next];
      const size_t count = part_from(block, next);
      if (count > 0) {
        parts_[&stmt] = count;
      } else if (summaries_.at(&stmt).size > longest_part) {
        for (const Block* inner : blocks_inside(stmt)) divide(*inner);
      }
      next += std::max<size_t>(count, 1);
    }
  }

  /// A function takes its scratch memory as it starts. So a side of a branch that needs some is a function of its own.
  void set_buffers_apart(const Block& block) {
    for (const Stmt& stmt : block) {
      const auto* branch = std::get_if<If>(&stmt);
      if (branch == nullptr) continue;
      for (const Block* side : {&branch->then, &branch->otherwise}) {
        set_buffers_apart(*side);
        Summary whole;
        for (const Stmt& inner : *side) whole.include(summaries_.at(&inner));
        if (whole.reach == whole.own && takes_scratch(*side) && !parts_.contains(side->data())) {
          parts_[side->data()] = side->size();
        }
      }
    }
  }

  std::unordered_map<Expr, Stretch> mentions_;
  std::unordered_map<const Stmt*, Summary> summaries_;
  Parts parts_;
};

}  // namespace

Parts find_parts(const Block& body) { return PartFinder().run(body); }

}  // namespace kc::cpu
