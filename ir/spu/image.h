#pragma once

#include "ir/source.h"
#include "ir/spu/elf.h"

namespace kc::spu {

/// The system that the PPE runs.
enum class Host : uint8_t { Libspe2, Psl1ght };

/// A linked program, with what tools need to know of it.
struct Image {
  struct Line {
    Instruction instruction;
    std::string immediate_name;
    std::string branch_name;
    std::string label;
    Location location;
    int buffer = -1;  ///< Of a DMA command in the control program: which of the schedule's local buffers it moves.
  };
  struct Routine {
    uint32_t address = 0;
    std::vector<int> index_bytes;  ///< Each index is a signed or unsigned number this wide, at the start of a quadword.
  };
  /// A loop with no branch inside.
  struct Loop {
    uint32_t first = 0;
    uint32_t end = 0;
    int stages = 0;  ///< 0 unless it is modulo scheduled.
  };

  Executable program;       ///< Its symbols are those of the functions, and of all data.
  std::vector<Line> lines;  ///< One for each word of the text.
  std::vector<Routine> routines;
  std::vector<Loop> loops;
  uint32_t setup = 0;
  uint32_t arguments = 0;
  Host host = Host::Libspe2;
};

}  // namespace kc::spu
