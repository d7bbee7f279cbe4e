#include "runtime/spu/libspe2/system.h"

#include <sys/mman.h>
#include <unistd.h>

namespace kc::spu {
namespace {

/// Any mapped page of the process.
uint8_t* process_memory(uint64_t address, uint32_t bytes, bool /*write*/) {
  const uint64_t offset = address % sysconf(_SC_PAGESIZE);
  auto* first = reinterpret_cast<uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr): the SPU gives a number.
  const int saved = errno;
  const bool mapped = address != offset && msync(first - offset, offset + bytes, MS_ASYNC) == 0;
  errno = saved;
  return mapped ? first : nullptr;
}

System& the_system() {
  // Never destroyed: resident SPEs are still waiting when the program exits.
  static System& system = *new System();
  return system;
}

}  // namespace

System::System() : machine(process_memory) {}

Call::Call() : system(the_system()), lock(system.mutex, std::defer_lock) {
  ++system.callers;
  lock.lock();
  --system.callers;
  system.paused_until = {};
}

Call::~Call() {
  system.machine.wake();
  system.changed.notify_all();
}

bool Call::wait(const std::function<bool()>& condition, System::Clock::time_point deadline) {
  system.machine.wake();
  system.changed.notify_all();
  return system.changed.wait_until(lock, deadline, condition);
}

int fail(int error) {
  errno = error;
  return -1;
}

}  // namespace kc::spu
