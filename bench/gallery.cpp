// The kernels of examples/gallery beside the same work in plain C.
#include <algorithm>

#include "bench/peers.h"

namespace kc::bench {
namespace {

void a_quarter_wide(Trial& trial) { *trial.data<int32_t>(0) = trial.size[0] / 4; }

void stable_poles(Trial& trial) {
  trial.data<float>(2)[0] = -1.2F;
  trial.data<float>(2)[1] = 0.5F;
}

/// Rows of uneven lengths, from half to one and a half times the mean, with columns anywhere.
void valid_sparse_matrix(Trial& trial) {
  const int64_t rows = trial.size[0];
  const int64_t nonzeros = trial.size[1];
  auto* starts = trial.data<uint32_t>(0);
  for (int64_t row = 0; row < rows; ++row) {
    starts[row] = row * nonzeros / rows + starts[row] % (nonzeros / rows / 2 + 1);
  }
  starts[rows] = nonzeros;
  std::for_each_n(trial.data<uint32_t>(1), nonzeros, [&](uint32_t& column) { column %= rows; });
}

Family family(const std::string& name, std::vector<std::string> constants, std::vector<std::string> sizes,
              void (*adjust)(Trial&) = nullptr) {
  const std::string file = name == "product" ? "examples/sgemm.k" : "examples/gallery/" + name + ".k";
  return {name, file, "", std::move(constants), std::move(sizes), [=](Trial& trial) {
            add_plain_c(trial, name);
            if (adjust != nullptr) trial.adjust_inputs = [&trial, adjust] { adjust(trial); };
          }};
}

}  // namespace

Group gallery() {
  return {"gallery",
          {family("pulse", {"N"}, {"64"}, a_quarter_wide), family("fill_add", {"H", "W"}, {"1024x512"}),
           family("product", {"M", "N", "K"}, {"512x512x512"}),
           family("resize", {"H", "W", "NEW_H", "NEW_W"}, {"720x1280x1080x1920", "1080x1920x480x854"}),
           family("equalize", {"H", "W"}, {"1080x1920"}), family("block_match", {"H", "W"}, {"480x640"}),
           family("iir", {"C", "N"}, {"32x4096", "2x48000"}, stable_poles),
           family("spmv", {"N", "NONZEROS"}, {"4096x65536", "20000x2000000"}, valid_sparse_matrix),
           family("nbody", {"N"}, {"1024"}), family("sha256", {"N"}, {"4096"}),
           family("quantized_dot", {"M", "N"}, {"256x4096"})}};
}

}  // namespace kc::bench
