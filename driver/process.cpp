#include "driver/process.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "driver/system.h"
#include "ir/diagnostic.h"

namespace kc {
namespace {

/// Unlike a pipe, it never fills up and blocks the child.
struct FileInMemory {
  const int descriptor = memfd_create("kc", MFD_CLOEXEC);

  FileInMemory() = default;
  FileInMemory(const FileInMemory&) = delete;
  ~FileInMemory() { close(descriptor); }

  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor); }
};

int spawn_and_wait(const std::vector<std::string>& command, const posix_spawn_file_actions_t* actions) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  pid_t child = 0;
  if (const int cause = posix_spawnp(&child, argv[0], actions, nullptr, argv.data(), environ)) {
    throw Error({.code = "cannot-run", .message = "cannot run '" + command[0] + "': " + std::strerror(cause)});
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& command, std::string_view input) {
  const FileInMemory streams[3];
  write_file(streams[STDIN_FILENO].path(), input);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owner(
      &actions, posix_spawn_file_actions_destroy);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams[i].descriptor, i);
  const int status = spawn_and_wait(command, &actions);
  return {status, read_file(streams[STDOUT_FILENO].path()), read_file(streams[STDERR_FILENO].path())};
}

int run_attached(const std::vector<std::string>& command) { return spawn_and_wait(command, nullptr); }

}  // namespace kc
