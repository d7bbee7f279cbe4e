#pragma once

#include <vector>

#include "ir/expr.h"

// The statements of the loop IR for workers that move their own data. Each lists its expressions in `fields`.
namespace kc {

/// Starts an asynchronous copy, which is complete after a Wait for its tag. Offsets and the size count bytes.
struct Copy {
  TensorRef to;
  Expr to_offset;
  TensorRef from;
  Expr from_offset;
  Expr bytes;
  Expr tag;
  Location location;

  std::vector<Expr*> fields() { return {&to_offset, &from_offset, &bytes, &tag}; }
};

struct Wait {
  Expr tag_mask;
  Location location;

  std::vector<Expr*> fields() { return {&tag_mask}; }
};

struct Signal {
  Expr worker;
  Expr bits;
  Location location;

  std::vector<Expr*> fields() { return {&worker, &bits}; }
};

/// Blocks until all these signal bits have arrived.
struct Receive {
  Expr bits;
  Location location;

  std::vector<Expr*> fields() { return {&bits}; }
};

}  // namespace kc
