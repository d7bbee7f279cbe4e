#include "backends/cpu/lockstep.h"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "ir/arithmetic.h"

namespace kc::cpu {
namespace {

/// A chain holds about three registers, of 16.
constexpr int64_t most_chains = 5;
constexpr int64_t least_chains = 3;
/// Operations. The processor overlaps shorter chains by itself.
constexpr int least_links = 10;
/// The constants of a polynomial. Without them, the order that frees registers soonest is better.
constexpr int least_constants = 6;
/// Placing an expression recurses through its operands.
constexpr int most_depth = 1000;

bool is_operation(const Expr& e) { return e->type.lanes > 1 && is_lanewise(e->op); }

class Lockstep {
 public:
  explicit Lockstep(const std::vector<Expr>& order) {
    std::map<std::vector<int64_t>, int64_t> numbers;
    std::unordered_map<Expr, int> depths;
    std::unordered_map<Expr, int> links;  // The operations of the longest chain that ends there.
    for (const Expr& e : order) {
      int depth = 0;
      int before = 0;
      for (const Expr& arg : e->args) {
        depth = std::max(depth, depths.at(arg) + 1);
        before = std::max(before, links.at(arg));
      }
      deepest_ = std::max(deepest_, depths[e] = depth);
      longest_ = std::max(longest_, links[e] = before + (is_operation(e) ? 1 : 0));
      std::vector<int64_t> shape{static_cast<int64_t>(e->op), static_cast<int64_t>(e->type.scalar), e->type.lanes,
                                 before};
      if (e->op == Op::Const) shape.push_back(e->data[0]);
      for (size_t a = 0; is_operation(e) && a < e->args.size(); ++a) shape.push_back(shapes_.at(e[a]));
      // The simplifier sorts such operands by their age, which differs between copies.
      if (is_operation(e) && info(e->op).commutative) std::sort(shape.end() - 2, shape.end());
      shapes_[e] = numbers.try_emplace(std::move(shape), numbers.size()).first->second;
      constants_ += e->op == Op::Const && e->type.lanes > 1 && is_float(e->type.scalar) ? 1 : 0;
      adds_constants_ |= e->op == Op::Fma && e[2]->op == Op::Const;
      if (is_operation(e)) likes_[shapes_[e]].push_back(e);
    }
  }

  [[nodiscard]] bool pays() const {
    int64_t balance = 0;
    for (const auto& [shape, likes] : likes_)
      balance += std::ssize(likes) * (std::ssize(likes) >= least_chains ? 1 : -1);
    return longest_ >= least_links && deepest_ <= most_depth && constants_ >= least_constants && adds_constants_ &&
           balance > 0;
  }

  std::vector<Expr> ordered(const std::vector<Expr>& order) && {
    for (const Expr& e : order) {
      if (is_operation(e)) place(e);
    }
    for (const Expr& e : order) place(e);
    return std::move(result_);
  }

 private:
  /// Likes end equally long chains, so none needs another.
  [[nodiscard]] std::span<const Expr> team_of(const Expr& e) const {
    if (!is_operation(e)) return {&e, 1};
    const std::vector<Expr>& likes = likes_.at(shapes_.at(e));
    const int64_t size = ceil_div(std::ssize(likes), ceil_div(std::ssize(likes), most_chains));
    const int64_t first = (std::ranges::find(likes, e) - likes.begin()) / size * size;
    return std::span(likes).subspan(first, std::min(size, std::ssize(likes) - first));
  }

  void place(const Expr& e) {
    if (placed_.contains(e)) return;
    const std::span<const Expr> team = team_of(e);
    for (const Expr& member : team) {
      for (const Expr& arg : member->args) {
        if (is_operation(arg)) place(arg);
      }
    }
    for (const Expr& member : team) {
      for (const Expr& arg : member->args) place(arg);
      if (placed_.insert(member).second) result_.push_back(member);
    }
  }

  std::unordered_map<Expr, int64_t> shapes_;
  std::unordered_map<int64_t, std::vector<Expr>> likes_;  ///< The operations of each shape.
  int deepest_ = 0;
  int longest_ = 0;
  int constants_ = 0;
  bool adds_constants_ = false;  ///< As a polynomial does. Those of a butterfly are all factors.
  std::unordered_set<Expr> placed_;
  std::vector<Expr> result_;
};

}  // namespace

std::optional<std::vector<Expr>> in_lockstep(const std::vector<Expr>& order) {
  Lockstep lockstep(order);
  return lockstep.pays() ? std::optional(std::move(lockstep).ordered(order)) : std::nullopt;
}

}  // namespace kc::cpu
