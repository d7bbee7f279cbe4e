#pragma once

#include <cstdint>
#include <string>

namespace kc {

/// What the shared passes know of a target. A cache, a local store and an LMM are each a capacity.
struct Machine {
  std::string name;
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = true;
  bool has_masked_access = false;  ///< A masked load or store costs about as much as a whole one.
  bool has_adder_pipes = false;    ///< Float additions do not compete with multiplications for issue.
  bool has_caches = true;          ///< False where a later pass cuts the tiles and moves the data itself.
  int64_t near_bytes = 32 << 10;   ///< The fastest memory of one worker: its first-level cache or local store.
  int64_t far_bytes = 512 << 10;   ///< The largest memory that one worker has to itself.
  int workers = 1;                 ///< How many ways the work is to be shared. On a host, 2 stands for any number.
};

}  // namespace kc
