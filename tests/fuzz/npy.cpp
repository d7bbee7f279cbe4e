// Any bytes are refused in one printable line, or give an array that can be converted, shown, written and read again.
#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "driver/data/convert.h"
#include "driver/data/formats.h"
#include "driver/data/values.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const kc::Array array = kc::decode_npy({data, size});
    static_cast<void>(kc::summarise(array));
    const kc::Array again = kc::decode_npy(kc::npy_header(array) + std::string(array.as<char>(), array.bytes()));
    if (again.shape != array.shape || std::memcmp(again.data(), array.data(), array.bytes()) != 0) {
      throw std::runtime_error("it is not read as it was written");
    }
    const auto element = static_cast<kc::Scalar>(size % (static_cast<size_t>(kc::Scalar::F64) + 1));
    kc::Notes notes;
    static_cast<void>(kc::convert(array, {"x", element, array.shape, kc::Role::Input, array.complex}, notes));
  } catch (const std::invalid_argument& cause) {
    if (std::ranges::any_of(std::string_view(cause.what()), [](char c) { return c < ' ' || c > '~'; })) throw;
  }
  return 0;
}
