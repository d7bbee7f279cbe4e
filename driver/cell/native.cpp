#include "driver/cell/native.h"

#include "passes/cell/cache.h"
#include "passes/math/expand_math.h"
#include "passes/vectorize.h"

namespace kc::cell {

NativeFunctions compile_natively(const Schedule& schedule) {
  std::vector<Function> functions;
  functions.reserve(schedule.routines.size());
  Remarks unused;
  for (const Routine& routine : schedule.routines) {
    functions.push_back(expand_math(routine.reaches.empty()
                                        ? vectorize(routine.function, cpu::host_processor().machine, unused)
                                        : with_host_copies(routine)));
  }
  return NativeFunctions(std::move(functions));
}

}  // namespace kc::cell
