// Reduces every kind of Transform to forward complex transforms of smooth lengths.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/interpret.h"
#include "passes/fft/stages.h"
#include "passes/prepare.h"

namespace kc {
namespace {

using namespace fft;

constexpr int64_t longest_chirp_table = 1 << 23;

Complex where(const Expr& condition, const Complex& value, Scalar type) {
  const auto part = [&](const Term& term) {
    return term.value ? Term{select(condition, term.value, real(type, 0)), term.scale} : term;
  };
  return {part(value.re), part(value.im)};
}

/// Takes two values as they were read.
Complex either(const Expr& condition, const Complex& a, const Complex& b) {
  return {{select(condition, a.re.value, b.re.value)}, {select(condition, a.im.value, b.im.value)}};
}

/// The spectrum of a sequence, computed now.
Array spectrum_of(const Array& sequence) {
  const TensorRef input = make_tensor({"sequence", sequence.element, sequence.shape, Role::Input, true});
  const TensorRef output = make_tensor({"spectrum", sequence.element, sequence.shape, Role::Output, true});
  const Graph graph{"spectrum", {input}, {output}, {Transform{TransformKind::Forward, input, output}}};
  return std::move(interpret(graph, {sequence})[0]);
}

/// An argument of a transform, in which the parts of a complex number lie side by side.
ComplexArray array_of(const TensorRef& tensor) {
  return {tensor, tensor->complex ? std::optional(tensor->rank() - 1) : std::nullopt};
}

class Expansion {
 public:
  Expansion(const Transform& transform, const Machine& machine)
      : transform_(transform),
        input_(array_of(transform.input)),
        output_(array_of(transform.output)),
        type_(transform.input->element),
        has_caches_(machine.has_caches),
        stages_(machine, type_, transform.output->name, transform.location) {
    const Tensor& input = *transform.input;
    for (int d = 0; d < input.rank() - (input.complex ? 1 : 0); ++d) {
      if (d != transform.dimension) batch_.extents.emplace_back(extent_of(input, d), input.shape[d]);
    }
    batch_.across = transform.dimension < batch_.extents.size() && batch_.extents.back().usual > 1;
  }

  std::vector<Step> run(Remarks& remarks) {
    const bool from_spectrum = transform_.kind == TransformKind::RealInverse;
    const int64_t length = (from_spectrum ? transform_.output : transform_.input)->shape[transform_.dimension];
    if (turns_batch(length)) {
      expand_in_lanes(length);
    } else {
      expand(length);
    }
    remarks.push_back(
        {transform_.location, fmt::format("transform of {} points: {}{}", length, method_, stages_.description())});
    return stages_.take_steps();
  }

 private:
  void expand(int64_t length) {
    const Source source = [&](const Indices& b, const Expr& n) { return Twiddled{input(b, n)}; };
    switch (transform_.kind) {
      case TransformKind::Forward: forward(length, source, output()); break;
      case TransformKind::Inverse: inverse(length, source, scaled(output(), 1.0 / length)); break;
      case TransformKind::RealForward: length % 2 == 0 ? even_real_forward(length) : odd_real_forward(length); break;
      case TransformKind::RealInverse: length % 2 == 0 ? even_real_inverse(length) : odd_real_inverse(length); break;
    }
  }

  [[nodiscard]] bool turns_batch(int64_t length) const {
    const size_t rank = batch_.extents.size();
    if (rank == 0 || transform_.dimension != rank) return false;
    const bool is_real = !input_.parts || !output_.parts;
    return std::min(input_.tensor->shape[rank], output_.tensor->shape[rank]) >= stages_.planner().lanes() &&
           stages_.planner().turns_batch(is_real && length % 2 == 0 ? length / 2 : length, batch_.extents.back().usual,
                                         is_real);
  }

  /// Between temporaries that hold a transform in each lane.
  void expand_in_lanes(int64_t length) {
    const Extents rows = std::exchange(batch_, stages_.in_lanes(batch_.extents)).extents;
    input_ = stages_.turned_like(input_, rows);
    stages_.turn(array_of(transform_.input), input_, rows, StageBuilder::Towards::Columns);
    output_ = stages_.turned_like(output_, rows);
    expand(length);
    stages_.turn(array_of(transform_.output), output_, rows, StageBuilder::Towards::Rows);
    method_ = "rows turned into columns, " + method_;
  }

  [[nodiscard]] Indices place(Indices batch, const Expr& n) const {
    batch.insert(batch.begin() + transform_.dimension, n);
    return batch;
  }

  /// Zero past the input's end, as NumPy pads it.
  [[nodiscard]] Complex input(const Indices& batch, const Expr& n) const {
    const int64_t count = input_.tensor->shape[transform_.dimension];
    const bool inside = n->range.hi < count;
    const Complex value = input_.at(place(batch, inside ? n : minimum(n, integer(count - 1))));
    return inside ? value : where(less(n, integer(count)), value, type_);
  }

  /// A real output takes the real part.
  [[nodiscard]] Sink output() const {
    return [this](Node& node, const Indices& batch, const Expr& k, const Complex& value) {
      output_.write(node, place(batch, k), value);
    };
  }

  static Sink scaled(const Sink& sink, double factor) {
    return [=](Node& node, const Indices& b, const Expr& k, const Complex& value) { sink(node, b, k, value * factor); };
  }

  void forward(int64_t length, const Source& source, const Sink& sink) {
    if (!is_smooth(length)) return bluestein(length, source, sink);
    stages_.transform(length, batch_, source, sink);
  }

  /// Without the scaling.
  void inverse(int64_t length, const Source& source, const Sink& sink) {
    const auto exchanged = [&](const Indices& b, const Expr& n) {
      const Twiddled in = source(b, n);
      return Twiddled{swapped(in.value), in.factor ? std::optional(conjugate(*in.factor)) : std::nullopt};
    };
    forward(length, exchanged, [&](Node& node, const Indices& b, const Expr& k, const Complex& value) {
      sink(node, b, k, swapped(value));
    });
  }

  [[nodiscard]] int64_t transforms() const { return usual_product(batch_.extents); }

  /// Whether a point of a real transform's extra stage may give its mirror image too, from the same operands.
  [[nodiscard]] bool in_pairs(int64_t length) const { return !stages_.planner().is_tiled(length, transforms()); }

  /// n k = (n^2 + k^2 - (k - n)^2) / 2 makes the transform a convolution, which may have any longer length.
  void bluestein(int64_t length, const Source& source, const Sink& sink) {
    const int64_t padded = stages_.planner().quickest_from(2 * length - 1, transforms());
    method_ += fmt::format("Bluestein's convolution of {}, ", padded);
    const ComplexArray chirp = make_chirp(length);
    const auto response = chirp_response(chirp, length, padded);

    const auto spectrum = stages_.signal(padded, batch_);
    const auto chirped = [&](const Indices& b, const Expr& n) {
      if (n->range.lo >= length) return Twiddled{};
      const Expr at = minimum(n, integer(length - 1));
      return Twiddled{where(less(n, integer(length)), source(b, at).product() * chirp.at({integer(0), at}), type_)};
    };
    forward(padded, chirped, spectrum.sink());
    const auto convolved = stages_.signal(padded, batch_);
    const auto filtered = [&](const Indices& b, const Expr& k) { return Twiddled{spectrum.at(b, k), response(k)}; };
    inverse(padded, filtered, convolved.sink());
    stages_.each_element("chirp", length, batch_, [&](Node& node, const Indices& b, const Expr& k) {
      sink(node, b, k, convolved.at(b, k) * chirp.at({integer(0), k}));
    });
  }

  /// root_of_unity(n^2, 2 length), as one row. A host computes a very long one in each call, from two short tables.
  ComplexArray make_chirp(int64_t length) {
    const int64_t order = 2 * length;
    if (length <= longest_chirp_table || !has_caches_) {
      return stages_.table(1, length, [&](int64_t, int64_t n) {
        return root_of_unity(static_cast<int64_t>(Wide{n} * n % order), order);
      });
    }
    const int64_t step = int64_t{1} << std::bit_width<uint64_t>(order) / 2;
    const ComplexArray fine = stages_.table(1, step, [&](int64_t, int64_t k) { return root_of_unity(k, order); });
    const ComplexArray coarse =
        stages_.table(1, ceil_div(order, step), [&](int64_t, int64_t k) { return root_of_unity(k * step, order); });
    const Batch one_row{Extents{1}};
    const auto chirp = stages_.signal(length, one_row);
    stages_.each_element("roots", length, one_row, [&](Node& node, const Indices& row, const Expr& n) {
      // By digits, since the square of a long length would wrap.
      const Expr square = length < int64_t{1} << 31 ? n * n : n / step * n % order * step + n % step * n;
      const Expr power = square % order;
      chirp.sink()(node, row, n, coarse.at({integer(0), power / step}) * fine.at({integer(0), power % step}));
    });
    return chirp.array;
  }

  /// The spectrum of the conjugate chirp, wrapped round `padded` points. It is a table, unless that would take the
  /// compiler so long that each call had better compute it. It holds the scaling of the inverse transform, so that
  /// nothing on the way is larger than the result, and overflows where that does not.
  std::function<Complex(const Expr&)> chirp_response(const ComplexArray& chirp, int64_t length, int64_t padded) {
    if (padded > (type_ == Scalar::F32 ? 1 << 18 : 1 << 16)) {
      const auto response = stages_.signal(padded, {});
      const auto taps = [&](const Indices&, const Expr& n) {
        const Expr distance = minimum(n, integer(padded) - n);
        const Complex tap = conjugate(chirp.at({integer(0), minimum(distance, integer(length - 1))})) * (1.0 / padded);
        return Twiddled{where(less(distance, integer(length)), tap, type_)};
      };
      stages_.transform(padded, {}, taps, response.sink());
      return [response](const Expr& k) { return response.at({}, k); };
    }
    const auto part = [&](const std::byte* data, int64_t i) { return to_double(type_, load_bits(type_, data, i)); };
    Array taps(type_, {padded, 2}, true);
    for (int64_t n = 1 - length; n < length; ++n) {
      const int64_t at = 2 * ((n + padded) % padded);
      store_bits(type_, taps.data(), at, from_double(type_, part(chirp.tensor->data.data(), std::abs(n))));
      store_bits(type_, taps.data(), at + 1,
                 from_double(type_, -part(chirp.tensor->data.data(), length + std::abs(n))));
    }
    const Array spectrum = spectrum_of(taps);
    const ComplexArray response = stages_.table(1, padded, [&](int64_t, int64_t k) {
      return std::complex(part(spectrum.data(), 2 * k), part(spectrum.data(), 2 * k + 1)) / static_cast<double>(padded);
    });
    return [response](const Expr& k) { return response.at({integer(0), k}); };
  }

  /// Even and odd samples are the parts of a transform of half the length, which a last stage tells apart.
  void even_real_forward(int64_t length) {
    const int64_t half = length / 2;
    method_ = fmt::format("{} complex pairs, ", half);
    const auto packed = stages_.signal(half, batch_);
    const auto pairs = [&](const Indices& b, const Expr& n) {
      return Twiddled{{input(b, n * 2).re, input(b, n * 2 + 1).re}};
    };
    forward(half, pairs, packed.sink());
    const bool paired = in_pairs(half);
    const int64_t count = (paired ? half / 2 : half) + 1;
    const ComplexArray factors = stages_.table(
        1, count, [&](int64_t, int64_t k) { return root_of_unity(k, length) * std::complex<double>(0, -0.5); });
    stages_.each_element("untangle", count, batch_, [&](Node& node, const Indices& b, const Expr& k) {
      const auto wrapped = [&](const Expr& at) {
        if (paired) return packed.at(b, at % half);
        return either(less(at, integer(half)), packed.at(b, minimum(at, integer(half - 1))), packed.at(b, integer(0)));
      };
      const Complex low = wrapped(k);
      const Complex high = conjugate(wrapped(integer(half) - k));
      const Complex even = (low + high) * 0.5;
      const Complex odd = (low - high) * factors.at({integer(0), k});
      output()(node, b, k, even + odd);
      if (paired) output()(node, b, integer(half) - k, conjugate(even - odd));
    });
  }

  void odd_real_forward(int64_t length) {
    const auto whole = stages_.signal(length, batch_);
    forward(length, [&](const Indices& b, const Expr& n) { return Twiddled{input(b, n)}; }, whole.sink());
    stages_.each_element("half", length / 2 + 1, batch_,
                         [&](Node& node, const Indices& b, const Expr& k) { output()(node, b, k, whole.at(b, k)); });
  }

  /// The imaginary part of a coefficient that must be real is ignored, as in NumPy.
  [[nodiscard]] Complex coefficient(const Indices& b, const Expr& k, const Expr& is_complex) const {
    const Complex value = input(b, k);
    return {value.re, where(is_complex, value, type_).im};
  }

  void even_real_inverse(int64_t length) {
    const int64_t half = length / 2;
    method_ = fmt::format("{} complex pairs, ", half);
    const double scale = 1.0 / length;
    const bool paired = in_pairs(half);
    const int64_t count = paired ? half / 2 + 1 : half;
    const ComplexArray factors = stages_.table(
        1, count, [&](int64_t, int64_t k) { return root_of_unity(-k, length) * std::complex<double>(0, scale); });
    const auto packed = stages_.signal(paired ? half + 1 : half, batch_);
    stages_.each_element("tangle", count, batch_, [&](Node& node, const Indices& b, const Expr& k) {
      const Expr is_complex = less(integer(0), k);
      const Complex low = coefficient(b, k, is_complex);
      const Complex high = conjugate(coefficient(b, integer(half) - k, is_complex));
      const Complex even = (low + high) * scale;
      const Complex odd = (low - high) * factors.at({integer(0), k});
      packed.sink()(node, b, k, even + odd);
      if (paired) packed.sink()(node, b, integer(half) - k, conjugate(even - odd));
    });
    inverse(
        half, [&](const Indices& b, const Expr& k) { return Twiddled{packed.at(b, k)}; },
        [&](Node& node, const Indices& b, const Expr& n, const Complex& value) {
          output()(node, b, n * 2, value);
          output()(node, b, n * 2 + 1, swapped(value));
        });
  }

  void odd_real_inverse(int64_t length) {
    const bool paired = in_pairs(length);
    const auto whole = stages_.signal(paired ? length + 1 : length, batch_);
    stages_.each_element(
        "mirror", paired ? length / 2 + 1 : length, batch_, [&](Node& node, const Indices& b, const Expr& k) {
          const Expr mirror = integer(length) - k;
          const Complex value = coefficient(b, paired ? k : minimum(k, mirror), less(integer(0), k)) * (1.0 / length);
          const Complex sign{{select(less(k, mirror), real(type_, 1), real(type_, -1))}};
          whole.sink()(node, b, k, paired ? value : Complex{value.re, (value * sign).im});
          if (paired) whole.sink()(node, b, mirror, conjugate(value));
        });
    inverse(length, [&](const Indices& b, const Expr& k) { return Twiddled{whole.at(b, k)}; }, output());
  }

  const Transform& transform_;
  ComplexArray input_;
  ComplexArray output_;
  Scalar type_;
  bool has_caches_;
  StageBuilder stages_;
  Batch batch_;
  std::string method_;
};

std::vector<Step> expand(std::vector<Step> steps, const Machine& machine, Remarks& remarks) {
  std::vector<Step> expanded;
  for (Step& step : steps) {
    if (auto* repeat = std::get_if<Repeat>(&step)) repeat->body = expand(std::move(repeat->body), machine, remarks);
    if (const auto* transform = std::get_if<Transform>(&step)) {
      std::ranges::move(Expansion(*transform, machine).run(remarks), std::back_inserter(expanded));
    } else {
      expanded.push_back(std::move(step));
    }
  }
  return expanded;
}

}  // namespace

Graph expand_transforms(Graph graph, const Machine& machine, Remarks& remarks) {
  graph.steps = expand(std::move(graph.steps), machine, remarks);
  return graph;
}

}  // namespace kc
