#pragma once

#include <cstdint>

// How the host blocks matrix products. Fitted with the products of `./dev bench` on Zen 3 and Zen 5 cores.
namespace kc::cpu {

/// A register tile is this share of the vector registers wide: 4 vectors of 32, or 2 of 16.
constexpr int64_t registers_per_panel_vector = 8;

/// Rows of the result. With no more, an element of the shared operand is used too few times to pay for its copy.
constexpr int64_t few_rows = 16;
/// Rows. With fewer, an aligned operand in the second-level cache is read where it lies.
constexpr int64_t least_rows_to_repack = 64;
/// Rows. With fewer, an operand that lies along its terms is not transposed.
constexpr int64_t least_rows_to_transpose = 4;
/// Terms for each of a few rows. From here on, the sum across lanes that ends a dot product costs less than
/// transposing.
constexpr int64_t dot_product_terms_per_row = 20;

/// Terms in a packed block: many, since the partial sums are loaded and stored for each, but few enough that a tile's
/// rows of the other operand stay in the first-level cache.
constexpr int64_t packed_terms = 768;
/// Rows. With no more, packing is a large share of the work, and is quicker into the first-level cache. A block then
/// has fewer terms, if the operand has enough panels to make several blocks.
constexpr int64_t most_near_rows = 96;
constexpr int64_t near_packed_terms = 128;
constexpr int64_t least_near_panels = 6;
/// Panels. With fewer, each element of the other operand is read too few times to pay for transposing it,
constexpr int64_t least_panels_to_turn = 16;
/// or even for spreading it over the sets of the cache.
constexpr int64_t least_panels_to_spread = 4;
/// Bytes. Addresses this far apart fall into one set of the first-level cache.
constexpr int64_t cache_way_bytes = 4096;
/// Ways of that cache. With fewer, fetching the rows of the next register tile evicts those of this one.
constexpr int64_t least_ways_to_fetch_rows = 12;

/// Terms in a block of an operand that is streamed, each of which is a stream for the prefetcher. A tile of more than
/// `matrix_vector_rows` has more partial sums to load and store, and takes twice as many.
constexpr int64_t streamed_terms = 8;
constexpr int64_t matrix_vector_rows = 2;

/// Instructions. Threads that share a smaller block lose more in passing its packed operand between their caches.
constexpr double least_shared_block = 8e5;
/// Panels. Blocks are made no narrower to give each thread its own.
constexpr int64_t least_shared_panels = 2;
/// A streamed block stores its partial sums so often that a thread's prefetches of its neighbour's slow both.
constexpr int64_t least_shared_streamed_columns = 1024;

/// A product of any size has code of its own for the calls within all of these.
constexpr int64_t small_rows = 32;
constexpr int64_t small_columns = 64;
constexpr int64_t small_terms = 192;  ///< So few that AVX2 ends eight dot products in one vector.
/// And one register tile for each of these numbers of rows, with at least half of so many columns.
constexpr int64_t tiny_rows[] = {8, 4};
constexpr int64_t tiny_columns = 8;
constexpr int64_t tiny_terms = 15;

/// Instructions. A smaller product is left to the vectoriser, together with its batch.
constexpr double least_blocked_product = 1e5;

}  // namespace kc::cpu
