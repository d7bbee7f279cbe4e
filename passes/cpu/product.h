#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/machine.h"

// Recognises a product, and chooses its blocks. passes/cpu/contraction.h says what becomes of it.
namespace kc::cpu {

/// c[rows..., column] = f(sums over the depth), where the `shared` reads depend on the column and the depth alone.
struct Product {
  std::vector<Expr> sums;
  std::vector<Expr> shared;
  /// Where their bounds differ from row to row, as a triangle's do, these two run over what any row needs.
  Axis column;
  Axis depth;
  Expr rows;                  ///< How many.
  int64_t element_bytes = 0;  ///< Of all the shared reads together.
  bool contiguous = true;     ///< Whether they move along memory with the column.
  bool is_whole_job = true;   ///< It is no triangle, in no loop, and no earlier step makes what it shares.

  [[nodiscard]] Expr shared_bytes() const;
  [[nodiscard]] int64_t panel_width(const Machine& machine) const;
};

[[nodiscard]] std::optional<Product> as_product(const Node& node);

struct Blocking {
  int64_t columns;
  int64_t depth;
  bool packs;
  Expr pays;  ///< A bool, which is a constant unless a length is known only at run time.
};

/// Those that may pay. At most one does in any run.
[[nodiscard]] std::vector<Blocking> blockings_of(const Product& product, const Machine& machine);

}  // namespace kc::cpu
