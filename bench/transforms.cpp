#include <fftw3.h>

#include <chrono>
#include <cstdio>
#include <memory>

#include "bench/peers.h"
#include "ir/op.h"

// FFTW has no setting for this, but asks these functions, and takes a program's own before those in its library.
extern "C" int fftw_have_simd_avx512() {
#ifdef __AVX512F__
  return kc::bench::are_peers_held_to_avx2() ? 0 : 1;
#else
  return 0;
#endif
}
extern "C" int fftwf_have_simd_avx512() { return fftw_have_simd_avx512(); }

namespace kc::bench {
namespace {

using Run = std::function<void(void* in, void* out)>;

/// Forward, over the last extents of the input.
struct Problem {
  std::vector<int> extents;
  int batch = 1;
  bool real = false;
  bool wide = false;

  [[nodiscard]] int points() const { return static_cast<int>(product_of(extents)); }
  [[nodiscard]] int results() const { return real ? points() / 2 + 1 : points(); }
  [[nodiscard]] int rank() const { return static_cast<int>(extents.size()); }
};

Problem problem_of(const Array& input, int rank) {
  const auto end = input.shape.end() - (input.complex ? 1 : 0);
  Problem problem{{end - rank, end}, 1, !input.complex, input.element == Scalar::F64};
  problem.batch = static_cast<int>(input.elements() / problem.points() / (input.complex ? 2 : 1));
  return problem;
}

/// Keeps FFTW's patient plans between runs. Of a search that runs out of time FFTW records only that it failed, and
/// would next time guess a plan without searching. So nothing of such a search is kept.
class Wisdom {
 public:
  explicit Wisdom(double seconds) : limit_(seconds) {
    fftwf_forget_wisdom();
    fftw_forget_wisdom();
    fftwf_import_wisdom_from_filename(kept_file("finished_plans.f32").c_str());
    fftw_import_wisdom_from_filename(kept_file("finished_plans.f64").c_str());
    fftwf_set_timelimit(seconds);
    fftw_set_timelimit(seconds);
  }
  Wisdom(const Wisdom&) = delete;
  ~Wisdom() {
    if (std::chrono::steady_clock::now() - start_ >= limit_) return;
    fftwf_export_wisdom_to_filename(kept_file("finished_plans.f32").c_str());
    fftw_export_wisdom_to_filename(kept_file("finished_plans.f64").c_str());
  }

 private:
  std::chrono::duration<double> limit_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

void add_fftw(Trial& trial, const Problem& p) {
  [[maybe_unused]] static const int said = std::printf("# %s\n", fftwf_version);
  const Wisdom wisdom(trial.plan_seconds);
  const int* n = p.extents.data();
  if (p.wide) {
    const std::shared_ptr<fftw_plan_s> plan(
        fftw_plan_many_dft(p.rank(), n, p.batch, trial.data<fftw_complex>(0), nullptr, 1, p.points(),
                           trial.data<fftw_complex>(1), nullptr, 1, p.results(), FFTW_FORWARD, FFTW_PATIENT),
        fftw_destroy_plan);
    trial.add("FFTW", [plan] { fftw_execute(plan.get()); });
    return;
  }
  auto* out = trial.data<fftwf_complex>(1);
  const std::shared_ptr<fftwf_plan_s> plan(
      p.real ? fftwf_plan_many_dft_r2c(p.rank(), n, p.batch, trial.data<float>(0), nullptr, 1, p.points(), out, nullptr,
                                       1, p.results(), FFTW_PATIENT)
             : fftwf_plan_many_dft(p.rank(), n, p.batch, trial.data<fftwf_complex>(0), nullptr, 1, p.points(), out,
                                   nullptr, 1, p.results(), FFTW_FORWARD, FFTW_PATIENT),
      fftwf_destroy_plan);
  trial.add("FFTW", [plan] { fftwf_execute(plan.get()); });
}

/// MKL's descriptor. The numbers are those of mkl_dfti.h.
std::shared_ptr<void> mkl_plan(const Problem& p) {
  enum : int {
    Transforms = 7,
    ConjugateEvenStorage = 10,
    Placement = 11,
    InputDistance = 14,
    OutputDistance = 15,
    Complex = 32,
    Real = 33,
    ComplexComplex = 39,
    NotInPlace = 44
  };
  void* plan = nullptr;
  const std::vector<long> extents(p.extents.begin(), p.extents.end());
  const std::string create = p.wide ? "DftiCreateDescriptor_d" : "DftiCreateDescriptor_s";
  const int domain = p.real ? Real : Complex;
  if (p.rank() == 1) {
    mkl().function<long(void**, int, long)>(create + "_1d")(&plan, domain, extents[0]);
  } else {
    mkl().function<long(void**, int, long, const long*)>(create + "_md")(&plan, domain, p.rank(), extents.data());
  }
  auto* set = mkl().function<long(void*, int, ...)>("DftiSetValue");
  set(plan, Placement, NotInPlace);
  set(plan, ConjugateEvenStorage, ComplexComplex);
  if (p.batch > 1) {
    set(plan, Transforms, long{p.batch});
    set(plan, InputDistance, long{p.points()});
    set(plan, OutputDistance, long{p.results()});
  }
  if (mkl().function<long(void*)>("DftiCommitDescriptor")(plan) != 0) {
    throw std::runtime_error("MKL refuses the transform");
  }
  return {plan, [](void* done) { mkl().function<long(void**)>("DftiFreeDescriptor")(&done); }};
}

auto* mkl_compute(const char* direction) {
  return mkl().function<long(void*, void*, ...)>(std::string("DftiCompute") + direction);
}

std::vector<long double> exact_transform(const Problem& p, const Array& input) {
  std::vector<long double> in(input.elements());
  std::vector<long double> out(size_t{2} * p.batch * p.results());
  for (int64_t i = 0; i < static_cast<int64_t>(in.size()); ++i) {
    in[i] = to_double(input.element, load_bits(input.element, input.data(), i));
  }
  const auto pairs = [](std::vector<long double>& parts) { return reinterpret_cast<fftwl_complex*>(parts.data()); };
  fftwl_plan plan = p.real ? fftwl_plan_many_dft_r2c(p.rank(), p.extents.data(), p.batch, in.data(), nullptr, 1,
                                                     p.points(), pairs(out), nullptr, 1, p.results(), FFTW_ESTIMATE)
                           : fftwl_plan_many_dft(p.rank(), p.extents.data(), p.batch, pairs(in), nullptr, 1, p.points(),
                                                 pairs(out), nullptr, 1, p.results(), FFTW_FORWARD, FFTW_ESTIMATE);
  fftwl_execute(plan);
  fftwl_destroy_plan(plan);
  return out;
}

template <int Rank>
void transform_peers(Trial& trial) {
  const Problem problem = problem_of(trial.arrays[0], Rank);
  add_fftw(trial, problem);
  if (mkl()) {
    trial.add("MKL", [plan = mkl_plan(problem), forward = mkl_compute("Forward"), in = trial.data<void>(0),
                      out = trial.data<void>(1)] { forward(plan.get(), in, out); });
  }
  trial.exact = [&trial, problem] { return exact_transform(problem, trial.arrays[0]); };
}

/// A signal at a time, which keeps its spectrum in the cache.
void add_convolution(Trial& trial, const char* name, const std::shared_ptr<Array>& spectrum, const Run& forward,
                     const Run& backward) {
  trial.add(name, [=, &trial] {
    const int64_t n = trial.size[1];
    const float scale = 1.0F / static_cast<float>(n);
    float* __restrict s = spectrum->as<float>();
    const float* __restrict h = trial.data<float>(1);
    for (int64_t b = 0; b < trial.size[0]; ++b) {
      forward(trial.data<float>(0) + b * n, s);
      for (int64_t k = 0; k <= n; k += 2) {
        const float re = s[k] * h[k] - s[k + 1] * h[k + 1];
        s[k + 1] = (s[k] * h[k + 1] + s[k + 1] * h[k]) * scale;
        s[k] = re * scale;
      }
      backward(s, trial.data<float>(2) + b * n);
    }
  });
}

void convolution_peers(Trial& trial) {
  const int n = static_cast<int>(trial.size[1]);
  const auto spectrum = std::make_shared<Array>(Scalar::F32, std::vector<int64_t>{n + 2});
  const Wisdom wisdom(trial.plan_seconds);
  const unsigned flags = FFTW_PATIENT | (n % 8 == 0 ? 0 : FFTW_UNALIGNED);
  const std::shared_ptr<fftwf_plan_s> there(
      fftwf_plan_dft_r2c_1d(n, trial.data<float>(0), spectrum->as<fftwf_complex>(), flags), fftwf_destroy_plan);
  const std::shared_ptr<fftwf_plan_s> back(
      fftwf_plan_dft_c2r_1d(n, spectrum->as<fftwf_complex>(), trial.data<float>(2), flags), fftwf_destroy_plan);
  add_convolution(
      trial, "FFTW", spectrum,
      [there](void* in, void* out) {
        fftwf_execute_dft_r2c(there.get(), static_cast<float*>(in), static_cast<fftwf_complex*>(out));
      },
      [back](void* in, void* out) {
        fftwf_execute_dft_c2r(back.get(), static_cast<fftwf_complex*>(in), static_cast<float*>(out));
      });
  if (!mkl()) return;
  const auto by_mkl = [plan = mkl_plan({{n}, 1, true})](const char* direction) -> Run {
    return [plan, compute = mkl_compute(direction)](void* in, void* out) { compute(plan.get(), in, out); };
  };
  add_convolution(trial, "MKL", spectrum, by_mkl("Forward"), by_mkl("Backward"));
  // The spectrum of a real filter is real at both ends.
  trial.adjust_inputs = [&trial, n] { trial.data<float>(1)[1] = trial.data<float>(1)[n % 2 == 0 ? n + 1 : 1] = 0; };
}

}  // namespace

Group transforms() {
  const std::string file = "bench/kernels/transforms.k";
  return {"transforms",
          {{"fft",
            "examples/fft.k",
            "",
            {"N"},
            {"16", "32", "64", "128", "256", "512", "1024", "2048", "4096", "8192", "16384", "65536", "262144",
             "1048576", "4194304"},
            transform_peers<1>},
           {"fft-mixed",
            "examples/fft.k",
            "",
            {"N"},
            {"60", "360", "1000", "1536", "2187", "44100", "100000"},
            transform_peers<1>},
           {"fft-prime", "examples/fft.k", "", {"N"}, {"17", "97", "1009", "10007", "65537"}, transform_peers<1>},
           {"fft-real", file, "real", {"N"}, {"64", "1000", "1024", "16384", "1048576"}, transform_peers<1>},
           {"fft-batch",
            "examples/fft_batch.k",
            "",
            {"B", "N"},
            {"1024x16", "256x64", "100x100", "256x1024"},
            transform_peers<1>},
           {"fft-2d", file, "plane", {"H", "N"}, {"64x64", "256x256", "480x640", "1024x1024"}, transform_peers<2>},
           {"fft-c128", file, "wide", {"N"}, {"64", "1000", "1024", "65536", "1048576"}, transform_peers<1>},
           {"convolve", "examples/convolve.k", "", {"B", "N"}, {"64x4096", "256x256"}, convolution_peers}}};
}

}  // namespace kc::bench
