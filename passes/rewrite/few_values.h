#pragma once

#include <vector>

#include "ir/diagnostic.h"
#include "ir/graph.h"

// What follows from data that takes only a few values. Each of these keeps every result, and leaves loops as they are.
namespace kc {

/// A dear function of one byte is computed for each of its 256 values, and then looked up.
///
///   y[i] = u8(pow(f32(x[i]), g))     becomes     t[v] = u8(pow(f32(v), g));  y[i] = t[x[i]]
void tabulate_functions_of_bytes(std::vector<Step>& steps, Remarks& remarks);

/// Where data picks one of a point's nearest neighbours, all of them are read, so that nothing is gathered.
///
///   a[i + (up[i] ? 1 : 0)]     becomes     up[i] ? a[i + 1] : a[i]
void read_all_picked_neighbours(std::vector<Step>& steps);

/// Integers that pass between stencils are kept in the narrowest type that holds their range.
void narrow_temporaries(std::vector<Step>& steps, const std::vector<TensorRef>& results);

}  // namespace kc
