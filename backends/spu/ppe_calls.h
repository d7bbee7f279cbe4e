#pragma once

#include <string_view>

// The C in every NAME.c that does not depend on the kernel.
namespace kc::spu {

/// For one system each: starting and stopping the SPEs, and reaching their mailboxes and local stores.
extern const std::string_view libspe2_calls;
extern const std::string_view psl1ght_calls;
/// On either of those: `kc_call` and `kc_release`.
extern const std::string_view shared_calls;

}  // namespace kc::spu
