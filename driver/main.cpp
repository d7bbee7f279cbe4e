#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "driver/commands.h"
#include "driver/system.h"

namespace {

sem_t interrupted;
std::atomic<int> ending_signal;

/// A handler may do very little, so it wakes a thread that tidies up and then lets the signal end the process.
void tidy_up_on_interrupt() {
  sem_init(&interrupted, 0, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(signal, [](int number) {
      ending_signal = number;
      sem_post(&interrupted);
    });
    if (before == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  std::thread([] {
    while (sem_wait(&interrupted) != 0) {
    }
    kc::remove_unfinished_files();
    std::fputs("kc: interrupted\n", stderr);
    std::signal(ending_signal, SIG_DFL);
    std::raise(ending_signal);
  }).detach();
}

}  // namespace

int main(int argc, char** argv) {
  tidy_up_on_interrupt();
  // These become failed writes, which are reported and leave no unfinished file.
  for (const int signal : {SIGXFSZ, SIGPIPE}) std::signal(signal, [](int) {});
  return kc::run_command_line({argv + 1, argv + argc}, {});
}
