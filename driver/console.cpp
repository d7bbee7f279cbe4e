#include "driver/console.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "ir/diagnostic.h"

namespace kc {

void Console::print_whole(std::string_view text) const {
  print(text);
  // A reader such as `head` may have seen enough.
  if ((std::fflush(out) != 0 || std::ferror(out) != 0) && errno != EPIPE) {
    throw Error({.code = "cannot-write", .message = std::string("cannot write the report: ") + std::strerror(errno)});
  }
}

bool Console::shows_progress() const { return isatty(fileno(err)) != 0; }

bool Console::has_colour() const {
  const char* refusal = std::getenv("NO_COLOR");
  return isatty(fileno(out)) != 0 && (!refusal || !*refusal);
}

}  // namespace kc
