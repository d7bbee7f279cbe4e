#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#include <cstdio>
#include <cstdlib>

#include "driver/system.h"

namespace {

Catch::Counts counts;

struct Counter : Catch::TestEventListenerBase {
  using TestEventListenerBase::TestEventListenerBase;
  void testRunEnded(const Catch::TestRunStats& stats) override { counts = stats.totals.testCases; }
};

}  // namespace

CATCH_REGISTER_LISTENER(Counter)

int main(int argc, char** argv) {
  const kc::TemporaryFolder cache;
  setenv("KC_CACHE_DIR", cache.path().c_str(), 1);
  const int status = Catch::Session().run(argc, argv);
  std::printf("%zu passed, %zu failed\n", counts.passed, counts.failed);
  return status == 0 ? 0 : 1;
}
