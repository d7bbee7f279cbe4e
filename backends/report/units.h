#pragma once

#include <string>
#include <string_view>

// Figures as people read them, to three digits.
namespace kc {

/// "452 ns", "2.60 ms"
[[nodiscard]] std::string seconds_text(double seconds);
/// "96 bytes", "1.50 MiB"
[[nodiscard]] std::string bytes_text(double bytes);
/// "290 GFLOPS", from 2.9e11 and "FLOPS"
[[nodiscard]] std::string metric_text(double amount, std::string_view unit);

}  // namespace kc
