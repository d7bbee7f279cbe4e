#include <bit>
#include <string_view>

#include "runtime/spu/libspe2/system.h"

namespace kc::spu {
namespace {

/// newlib's numbers for the calls and the streams.
enum Request : uint8_t {
  Fflush = 5,
  Fputc = 11,
  Fputs = 12,
  Putc = 23,
  Putchar = 24,
  Puts = 25,
  Vfprintf = 35,
  Vprintf = 37
};
constexpr uint32_t standard_error = 3;

/// Arguments take a quadword each.
class Printer {
 public:
  Printer(uint8_t* local_store, uint32_t arguments) : local_store_(local_store), arguments_(arguments) {}

  std::optional<int> serve(int request) {
    switch (request) {
      case Fflush: return std::fflush(nullptr);
      case Fputc:
      case Putc: return std::fputc(static_cast<int>(argument(0)), stream(1));
      case Putchar: return std::putchar(static_cast<int>(argument(0)));
      case Fputs: return std::fputs(text(argument(0)).c_str(), stream(1));
      case Puts: return std::puts(text(argument(0)).c_str());
      case Vprintf: return print(stdout, 0);
      case Vfprintf: return print(stream(0), 1);
      default: return std::nullopt;
    }
  }

 private:
  [[nodiscard]] uint64_t at(uint32_t address, int bytes) const {
    return read_big_endian(local_store_ + (address & (local_store_bytes - 16)), bytes);
  }
  [[nodiscard]] uint32_t argument(int n) const { return at(arguments_ + 16 * n, 4); }
  [[nodiscard]] FILE* stream(int n) const { return argument(n) == standard_error ? stderr : stdout; }

  [[nodiscard]] std::string text(uint32_t address) const {
    const auto* first = reinterpret_cast<const char*>(local_store_ + address % local_store_bytes);
    return {first, strnlen(first, local_store_bytes - address % local_store_bytes)};
  }

  /// A va_list goes on past the 32 bytes that start the caller's frame.
  uint64_t next(int bytes) {
    const uint64_t value = at(next_, bytes);
    next_ += 16;
    if (next_ == caller_frame_) next_ += 32;
    return value;
  }

  /// One conversion, without its length modifier. Only `ll` and `j` are wider than a word.
  int convert(FILE* out, std::string format, char kind, bool wide) {
    if (kind == 's') return std::fprintf(out, (format + kind).c_str(), text(next(4)).c_str());
    if (std::string_view("aAeEfFgG").find(kind) != std::string_view::npos) {
      return std::fprintf(out, (format + kind).c_str(), std::bit_cast<double>(next(8)));
    }
    if (kind == 'p') format += '#', kind = 'x';
    if (std::string_view("cdiouxX").find(kind) == std::string_view::npos) return std::fputc(kind, out) == EOF ? -1 : 1;
    return wide ? std::fprintf(out, (format + "ll" + kind).c_str(), static_cast<long long>(next(8)))
                : std::fprintf(out, (format + kind).c_str(), static_cast<int>(next(4)));
  }

  int print(FILE* out, int first) {
    const std::string format = text(argument(first));
    next_ = argument(first + 1), caller_frame_ = argument(first + 2);
    int written = 0;
    for (size_t i = 0; i < format.size(); ++i) {
      if (format[i] != '%') {
        written += std::fputc(format[i], out) != EOF ? 1 : 0;
        continue;
      }
      const size_t length = format.find_first_not_of("-+ #0123456789.*", i + 1),
                   kind = format.find_first_not_of("hlLjzt", length);
      if (kind == std::string::npos) break;
      std::string flags;
      for (; i < length; ++i) {
        flags += format[i] == '*' ? std::to_string(static_cast<int>(next(4))) : std::string(1, format[i]);
      }
      const std::string modifier = format.substr(length, kind - length);
      written += convert(out, flags, format[i = kind], modifier == "ll" || modifier == "j");
    }
    return written;
  }

  uint8_t* local_store_;
  uint32_t arguments_;
  uint32_t next_ = 0;
  uint32_t caller_frame_ = 0;
};

}  // namespace

int print_for_spu(void* local_store, unsigned int request) {
  auto* bytes = static_cast<uint8_t*>(local_store);
  const uint32_t word = read_big_endian(bytes + (request & (local_store_bytes - 4)), 4);
  const uint32_t arguments = word & (local_store_bytes - 16);
  const std::optional<int> result = Printer(bytes, arguments).serve(static_cast<int>(word >> 24));
  if (!result) {
    std::fprintf(stderr,
                 "libspe2: the SPU asks for C library call %u, but the simulator serves only those that print\n",
                 word >> 24);
    return -1;
  }
  write_big_endian(bytes + arguments, 4, *result);
  write_big_endian(bytes + arguments + 12, 4, errno);
  return 0;
}

}  // namespace kc::spu
