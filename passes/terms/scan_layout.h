#pragma once

#include "ir/graph.h"

// A scan's result has its steps along the last axis. Where its operands have them along an earlier one, each step
// would transpose what it stores. So the array takes the operands' order. A scan
// that runs from the end of its operands stores from the end too, so that nothing is left to reverse. Every result is
// kept.
//
//   s[c, t] = scan over t of x[t, c];  y[t, c] = s[c, t]     becomes     s[t, c] = scan ...;  y[t, c] = s[t, c]
namespace kc::terms {

/// Among these steps, and not in their loops. `results` stay the tensors that they are.
void lay_scans_as_operands(std::vector<Step>& steps, const std::vector<TensorRef>& results);

}  // namespace kc::terms
