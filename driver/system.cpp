#include "driver/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <mutex>
#include <set>

#include "ir/diagnostic.h"

namespace kc {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* code, const char* action, const std::string& path, int cause = errno) {
  throw Error({.code = code, .message = std::string(action) + " '" + path + "': " + std::strerror(cause)});
}

struct Descriptor {
  int number;
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

std::string read_all(int file, const std::string& path, size_t limit) {
  struct stat status{};
  if (file < 0 || fstat(file, &status) != 0) fail("cannot-read", "cannot read", path);
  std::string bytes(std::min<size_t>(std::max<size_t>(status.st_size + 1, 4096), limit), '\0');
  size_t size = 0;
  while (size < limit) {
    if (size == bytes.size()) bytes.resize(std::min(2 * size, limit));
    const ssize_t count = read(file, bytes.data() + size, bytes.size() - size);
    if (count < 0) fail("cannot-read", "cannot read", path);
    if (count == 0) break;
    size += count;
  }
  bytes.resize(size);
  return bytes;
}

void write_all(int file, std::string_view bytes, const std::string& path) {
  if (file < 0) fail("cannot-write", "cannot write", path);
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count < 0) fail("cannot-write", "cannot write", path);
    bytes.remove_prefix(count);
  }
}

/// The files and folders that an interrupt must not leave behind.
struct Litter {
  std::mutex changing;
  std::set<std::string> paths;

  void add(const std::string& path) {
    const std::lock_guard lock(changing);
    paths.insert(path);
  }
  void remove(const std::string& path) {
    const std::lock_guard lock(changing);
    std::error_code ignored;
    fs::remove_all(path, ignored);
    paths.erase(path);
  }
} litter;

}  // namespace

std::string read_file(const std::string& path, size_t limit) {
  return read_all(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).number, path, limit);
}

void write_file(const std::string& path, std::string_view bytes) {
  write_all(Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)).number, bytes, path);
}

PendingFiles::~PendingFiles() {
  for (const Entry& entry : entries_) litter.remove(entry.temporary);
}

void PendingFiles::add(const std::string& path, const std::vector<std::string_view>& pieces, bool executable) {
  static std::atomic<int> serial = 0;
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  std::string destination = path;
  // A device or a pipe cannot be replaced, and has nothing to lose. A folder fails to open.
  if (!exists || S_ISREG(old.st_mode)) {
    if (exists && access(path.c_str(), W_OK) != 0) fail("cannot-write", "cannot write", path);
    const fs::path real = exists ? fs::canonical(path) : fs::path(path);
    destination = real.parent_path() / (".kc-" + std::to_string(getpid()) + "-" + std::to_string(serial++));
    litter.add(destination);
    entries_.push_back({destination, real});
  }
  const Descriptor file(open(destination.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, executable ? 0777 : 0666));
  write_all(file.number, {}, path);
  if (exists && S_ISREG(old.st_mode)) fchmod(file.number, old.st_mode);
  for (const std::string_view piece : pieces) write_all(file.number, piece, path);
}

void PendingFiles::commit() {
  const std::lock_guard uninterrupted(litter.changing);
  for (const Entry& entry : entries_) {
    if (rename(entry.temporary.c_str(), entry.path.c_str()) != 0) fail("cannot-write", "cannot write", entry.path);
  }
}

TemporaryFolder::TemporaryFolder() {
  const char* parent = std::getenv("TMPDIR");
  path_ = std::string(parent && *parent ? parent : "/tmp") + "/kc-XXXXXX";
  if (!mkdtemp(path_.data())) fail("cannot-write", "cannot make the folder", path_);
  litter.add(path_);
}

TemporaryFolder::~TemporaryFolder() { litter.remove(path_); }

void make_folders(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("cannot-write", "cannot make the folder", path, error.value());
}

void remove_unfinished_files() {
  litter.changing.lock();  // For good: the process is ending.
  std::error_code ignored;
  for (const std::string& path : litter.paths) fs::remove_all(path, ignored);
}

std::string own_file() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(&litter, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return fs::weakly_canonical(object && *object->l_name ? object->l_name : "/proc/self/exe");
}

std::string support_file(std::string_view name) {
  return fs::path(own_file()).parent_path().parent_path() / "lib" / "kc" / name;
}

std::string extension_of(const std::string& path) {
  std::string extension = path.substr(std::min(path.rfind('.'), path.size()));
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

}  // namespace kc
