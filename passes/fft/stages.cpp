#include "passes/fft/stages.h"

#include <fmt/core.h>

#include "ir/diagnostic.h"
#include "ir/simplify.h"
#include "ir/text.h"
#include "ir/traverse.h"
#include "passes/vector/shuffles.h"

namespace kc::fft {
namespace {

constexpr int64_t most_table_bytes = int64_t{1} << 30;

std::string described(const RowPlan& plan) {
  const std::string tail = radix_list(plan.tail);
  switch (plan.form) {
    case RowPlan::Form::HeadAndTail: return "radices " + radix_list(plan.head + plan.tail);
    case RowPlan::Form::FourSteps: return "radices " + radix_list(plan.head + plan.middle) + ", then across, " + tail;
    case RowPlan::Form::TurnedMatrix: return "radices " + radix_list(plan.head) + ", then transposed, " + tail;
    case RowPlan::Form::Direct: break;
  }
  return "each output summed in a lane of its own";
}

}  // namespace

std::string radix_list(const std::vector<int>& radices) {
  return join(radices, " x ", [](int radix) { return std::to_string(radix); });
}

Complex ComplexArray::at(const Indices& indices) const {
  if (!parts) return {{read(tensor, indices)}};
  Indices full = indices;
  full.insert(full.begin() + *parts, integer(0));
  const Expr re = read(tensor, full);
  full[*parts] = integer(1);
  return {{re}, {read(tensor, full)}};
}

void ComplexArray::write(Node& node, const Indices& indices, const Complex& value) const {
  const Complex place = at(indices);
  node.writes.push_back({tensor, place.re.value->args, value.re.expr(tensor->element)});
  if (parts) node.writes.push_back({tensor, place.im.value->args, value.im.expr(tensor->element)});
}

StageBuilder::StageBuilder(const Machine& machine, Scalar type, std::string name, Location location)
    : machine_(machine), type_(type), name_(std::move(name)), location_(location), planner_(machine, bytes_of(type)) {}

ComplexArray StageBuilder::temporary(Extents shape, int inner) {
  const int parts = static_cast<int>(shape.size()) - inner;
  shape.insert(shape.begin() + parts, 2);
  return {real_temporary(shape), parts};
}

TensorRef StageBuilder::real_temporary(const Extents& shape) {
  const std::string name = fmt::format("{}.{}", name_, steps_.size() + 1);
  return shaped({.name = name, .element = type_, .location = location_}, shape);
}

ComplexArray StageBuilder::table(int64_t rows, int64_t columns,
                                 const std::function<std::complex<double>(int64_t, int64_t)>& value) const {
  Tensor tensor{"twiddles", type_, {rows, 2, columns}, Role::Table, false, location_};
  if (tensor.bytes() > most_table_bytes) {
    throw Error({.code = "out-of-memory",
                 .location = location_,
                 .message = fmt::format("this transform needs a table of {} MiB, and the limit is {} MiB",
                                        tensor.bytes() >> 20, most_table_bytes >> 20),
                 .help = "use a shorter transform"});
  }
  tensor.data.resize(tensor.bytes());
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const std::complex<double> z = value(row, column);
      store_bits(type_, tensor.data.data(), 2 * row * columns + column, from_double(type_, z.real()));
      store_bits(type_, tensor.data.data(), (2 * row + 1) * columns + column, from_double(type_, z.imag()));
    }
  }
  return {make_tensor(std::move(tensor)), 1};
}

Expr StageBuilder::LaneOrder::column_at(const Expr& lane) const { return simd::pair_at(lane, lanes, bytes); }
Expr StageBuilder::LaneOrder::lane_of(const Expr& column) const { return simd::position_of(column, lanes, bytes); }

StageBuilder::LaneOrder StageBuilder::lane_order(int64_t width, size_t batch_rank, const Sink& sink) const {
  if (width % planner_.lanes() != 0) return {};
  Node probe;
  sink(probe, Indices(batch_rank, integer(0)), integer(0), {});
  if (probe.writes.size() < 2) return {};
  const auto offset = [&](int part) { return flat_offset(*probe.writes[part].tensor, probe.writes[part].indices); };
  return simplify(offset(1) - offset(0))->range.within({-1, 1}) ? LaneOrder{planner_.lanes(), bytes_of(type_)}
                                                                : LaneOrder{};
}

StageBuilder::LaneOrder StageBuilder::lane_order(size_t batch_rank, const Source& source) const {
  const Complex first = source(Indices(batch_rank, integer(0)), integer(0)).value;
  const std::vector<Expr> reads = find_all({first.re.expr(type_), first.im.expr(type_)}, Op::Read);
  const bool are_neighbours =
      reads.size() == 2 && reads[0]->tensor == reads[1]->tensor &&
      simplify(flat_offset(*reads[0]->tensor, reads[1]->args) - flat_offset(*reads[0]->tensor, reads[0]->args))
          ->range.within({-1, 1});
  return are_neighbours ? LaneOrder{planner_.lanes(), bytes_of(type_)} : LaneOrder{};
}

bool StageBuilder::is_large_table(int64_t values) const {
  const double room = machine_.transform_costs.table_share * static_cast<double>(machine_.far_bytes);
  return static_cast<double>(values * bytes_of(type_) * 2) > room;
}

ComplexArray StageBuilder::twiddles(int64_t rows, int64_t columns, int64_t order, LaneOrder lanes,
                                    const std::function<int64_t(int64_t)>& row_at) const {
  std::vector<int64_t> within(lanes.lanes);
  for (int lane = 0; lane < lanes.lanes; ++lane) within[lane] = *as_integer(simplify(lanes.column_at(integer(lane))));
  return table(rows, columns, [&](int64_t row, int64_t lane) {
    return root_of_unity(row_at(row) * (lane - lane % lanes.lanes + within[lane % lanes.lanes]), order);
  });
}

Source StageBuilder::after_head(const ComplexArray& array, const Extents& digits, int64_t columns, int64_t order,
                                LaneOrder lanes) const {
  // The twiddles of one butterfly lie together, where rows that lay as far apart as its inputs would evict those.
  const int64_t radix = planner_.has_few_ways() ? digits[0].usual : 1;
  const int64_t butterflies = usual_product(digits) / radix;
  const ComplexArray factors = twiddles(radix * butterflies, columns, order, lanes,
                                        [&](int64_t row) { return row / radix + row % radix * butterflies; });
  return [=](const Indices& b, const Expr& n) {
    const Complex value = array.at(drop_last(b) + digits_of(n, digits) + Indices{b.back()});
    const Expr row = radix == 1 ? n : n % butterflies * radix + n / butterflies;
    return simplify(n) == integer(0) ? Twiddled{value} : Twiddled{value, factors.at({row, b.back()})};
  };
}

Node StageBuilder::start_node(const std::string& role) const {
  return {.name = fmt::format("{}.{}", name_, role), .origins = {location_}};
}

void StageBuilder::add_butterflies(Node& node, int radix, const std::function<Twiddled(int)>& input,
                                   const std::function<void(int, const Complex&)>& output) {
  const std::vector<Complex> results = butterfly(radix, input, machine_.transform_costs.folds_twiddles);
  for (int k = 0; k < radix; ++k) output(k, results[k]);
  steps_.emplace_back(simplify(node));
}

void StageBuilder::each_element(const std::string& role, int64_t count, const Batch& batch,
                                const std::function<void(Node&, const Indices&, const Expr&)>& body) {
  Node node = start_node(role);
  Indices indices = add_axes(node, "b", drop_last(batch.extents, batch.across ? 1 : 0));
  const Expr k = add_axis(node, "k", count);
  if (batch.across) indices.push_back(add_axis(node, "lane", batch.extents.back()));
  body(node, indices, k);
  steps_.emplace_back(simplify(node));
}

StageBuilder::Signal StageBuilder::signal(int64_t count, const Batch& batch) {
  Extents shape = batch.extents;
  shape.insert(shape.end() - (batch.across ? 1 : 0), count);
  return {temporary(shape, 1), batch.across};
}

Complex StageBuilder::Signal::at(const Indices& batch, const Expr& k) const {
  return array.at(across ? drop_last(batch) + Indices{k, batch.back()} : batch + Indices{k});
}

Sink StageBuilder::Signal::sink() const {
  return [*this](Node& node, const Indices& batch, const Expr& k, const Complex& value) {
    array.write(node, across ? drop_last(batch) + Indices{k, batch.back()} : batch + Indices{k}, value);
  };
}

void StageBuilder::transform(int64_t length, const Batch& batch, const Source& source, const Sink& sink) {
  const bool fits = machine_.has_caches || length * planner_.lanes() * bytes_of(type_) <= machine_.near_bytes / 8;
  if (!batch.across || !fits) {
    rows(length, batch.extents, source, sink);
    return;
  }
  const std::vector<int> radices = planner_.columns(length);
  const Extent& count = batch.extents.back();
  const bool in_strips = planner_.turns() && count.is_fixed() && count.usual >= planner_.lanes() && radices.size() > 1;
  const int64_t width =
      in_strips ? planner_.strip_width(length, count.usual) : planner_.block_width(length, count.usual);
  description_ = fmt::format("radices {}, with {} columns at a time", radix_list(radices), width);
  if (in_strips) {
    columns_in_strips(radices, batch.extents, width, source, sink);
  } else {
    blocked_columns(radices, batch.extents, width, source, sink);
  }
}

/// Transforms that lie side by side along the last batch extent. Each stage turns one digit of the input's index into
/// one of the output's, in the same place, so that the stages can share a buffer.
void StageBuilder::columns(const std::vector<int>& radices, const Extents& batch, const Source& source,
                           const Sink& sink, int64_t spare_lanes, Ends ends) {
  const std::vector<int> digits = radices.empty() ? std::vector{1} : radices;
  ComplexArray previous;
  int64_t done = 1;
  for (size_t stage = 0; stage < digits.size(); done *= digits[stage++]) {
    const auto radix = digits[stage];
    const bool last = stage + 1 == digits.size();
    Node node = start_node(fmt::format("radix{}", radix));
    const Indices outer = add_axes(node, "b", drop_last(batch));
    Indices place;
    Expr k = integer(0);
    Expr n = integer(0);
    int64_t remaining = 1;
    for (size_t d = 0, weight = 1; d < digits.size(); weight *= digits[d++]) {
      place.push_back(d == stage ? Expr() : add_axis(node, fmt::format("{}{}", d < stage ? 'k' : 'n', d), digits[d]));
      if (d < stage) k = k + place[d] * static_cast<int64_t>(weight);
      if (d > stage) n = n * digits[d] + place[d];
      if (d > stage) remaining *= digits[d];
    }
    if (last && ends == Ends::InOutputOrder) std::reverse(node.axes.end() - static_cast<int>(stage), node.axes.end());
    const Indices lane{
        add_axis(node, "lane", last && spare_lanes > 0 ? Extent(batch.back().usual - spare_lanes) : batch.back())};
    const auto element = [&](int digit) {
      place[stage] = integer(digit);
      return outer + place + lane;
    };
    const ComplexArray factors = stage > 0 ? twiddles(done, radix, done * radix) : ComplexArray{};
    const ComplexArray next =
        last ? ComplexArray{}
             : temporary(drop_last(batch) + Extents(digits.begin(), digits.end()) + Extents{batch.back()}, 1);
    add_butterflies(
        node, radix,
        [&](int digit) -> Twiddled {
          if (stage == 0) return source(outer + lane, n + digit * remaining);
          const Complex value = previous.at(element(digit));
          return digit == 0 ? Twiddled{value} : Twiddled{value, factors.at({k, integer(digit)})};
        },
        [&](int digit, const Complex& value) {
          if (last) return sink(node, outer + lane, k + digit * done, value);
          next.write(node, element(digit), value);
        });
    previous = next;
  }
}

void StageBuilder::blocked_columns(const std::vector<int>& radices, Extents batch, int64_t width, const Source& source,
                                   const Sink& sink) {
  const Extent count = batch.back();
  if (radices.size() <= 1 || count.count == integer(width)) {
    columns(radices, batch, source, sink);
    return;
  }
  batch.back() = blocks_of(count, width);
  batch.emplace_back(simplify(minimum(count.count, integer(width))), width);
  const auto unblocked = [&](const Indices& indices) {
    return drop_last(indices, 2) + Indices{block_start(indices[indices.size() - 2], width, count) + indices.back()};
  };
  columns(
      radices, batch, [&](const Indices& indices, const Expr& n) { return source(unblocked(indices), n); },
      [&](Node& node, const Indices& indices, const Expr& k, const Complex& value) {
        sink(node, unblocked(indices), k, value);
      });
}

/// Stockham stages, with vectors along the input. The sink gets element `rest * width + k` for output digit `k` of the
/// column `rest`, which still needs its twiddle.
void StageBuilder::head_stages(const std::vector<int>& radices, int64_t length, const Extents& batch,
                               const Source& source, const Sink& sink) {
  const bool is_paired = planner_.pairs_lanes(radices, length);
  const LaneOrder pairs{planner_.lanes(), bytes_of(type_)};
  ComplexArray previous;
  int64_t done = 1;
  for (size_t stage = 0; stage < radices.size(); done *= radices[stage++]) {
    const int radix = radices[stage];
    const int64_t remaining = length / done / radix;
    const bool last = stage + 1 == radices.size();
    Node node = start_node(fmt::format("radix{}", radix));
    const Indices outer = add_axes(node, "b", batch);
    const Expr place = is_paired && stage > 0 ? add_axis(node, "place", remaining * done) : Expr();
    const Expr n = place ? pairs.column_at(place) / done : add_axis(node, "n", remaining);
    const Expr k = place ? pairs.column_at(place) % done : add_axis(node, "k", done);
    const ComplexArray factors = twiddles(radix, done, done * radix);
    const Extents shape = is_paired ? Extents{length} : Extents{remaining, done * radix};
    const ComplexArray next = last ? ComplexArray{} : temporary(batch + shape, static_cast<int>(shape.size()));
    add_butterflies(
        node, radix,
        [&](int digit) -> Twiddled {
          if (stage == 0) return source(outer, n + digit * remaining);
          const Indices at = place ? Indices{place + digit * remaining * done} : Indices{n + digit * remaining, k};
          const Complex value = previous.at(outer + at);
          return digit == 0 ? Twiddled{value} : Twiddled{value, factors.at({integer(digit), k})};
        },
        [&](int digit, const Complex& value) {
          const Expr i = n * (done * radix) + k + digit * done;
          if (last) return sink(node, outer, i, value);
          next.write(node, outer + (is_paired ? Indices{pairs.lane_of(i)} : Indices{n, k + digit * done}), value);
        });
    previous = next;
  }
}

/// The dimensions that let the first of these stages overwrite its input, where a cache would gain by that.
Extents StageBuilder::in_place_shape(const std::vector<int>& radices) const {
  return machine_.has_caches && !radices.empty() ? Extents(radices.begin(), radices.end())
                                                 : Extents{product_of(radices)};
}

void StageBuilder::rows(int64_t length, const Extents& batch, const Source& source, const Sink& sink) {
  if (planner_.lanes() == 1 &&
      (wide_stages(length, batch, source, sink) || rolled_stages(length, batch, source, sink))) {
    return;
  }
  const RowPlan plan = planner_.rows(length, usual_product(batch));
  description_ = described(plan);
  switch (plan.form) {
    case RowPlan::Form::HeadAndTail: head_and_tail(plan, batch, source, sink); break;
    case RowPlan::Form::FourSteps: four_steps(plan, batch, source, sink); break;
    case RowPlan::Form::Direct: direct(length, batch, source, sink); break;
    case RowPlan::Form::TurnedMatrix: turned_matrix(plan, batch, source, sink); break;
  }
}

void StageBuilder::head_and_tail(const RowPlan& plan, const Extents& batch, const Source& source, const Sink& sink) {
  const int64_t width = product_of(plan.head);
  const int64_t length = width * product_of(plan.tail);
  if (plan.tail.empty()) {
    head_stages(plan.head, length, batch, source, sink);
    return;
  }
  const Extents digits = in_place_shape(plan.tail);
  const int64_t lanes = plan.head.size() == 1 ? planner_.padded(width) : width;
  const LaneOrder order = lane_order(width, batch.size(), sink);
  const ComplexArray turned = temporary(batch + digits + Extents{lanes}, 1);
  head_stages(plan.head, length, batch, source, [&](Node& node, const Indices& b, const Expr& i, const Complex& value) {
    const Indices row = b + digits_of(i / width, digits);
    turned.write(node, row + Indices{order.lane_of(i % width)}, value);
    if (simplify(i % width) != integer(width - 1)) return;
    for (int64_t spare = width; spare < lanes; ++spare) turned.write(node, row + Indices{integer(spare)}, {});
  });
  columns(
      plan.tail, batch + Extents{lanes}, after_head(turned, digits, lanes, length, order),
      [&](Node& node, const Indices& b, const Expr& k, const Complex& value) {
        sink(node, drop_last(b), k * width + order.column_at(b.back()), value);
      },
      lanes - width, planner_.has_few_ways() ? Ends::InOutputOrder : Ends::InBufferOrder);
}

/// Inputs n and length - n share their cosine and sine, so their sum and difference are the terms.
void StageBuilder::direct(int64_t length, const Extents& batch, const Source& source, const Sink& sink) {
  const ComplexArray roots = twiddles(length / 2 + 1, length, length);
  each_element("direct", length, {batch}, [&](Node& node, const Indices& b, const Expr& k) {
    Complex cosines = source(b, integer(0)).product();
    Complex sines;
    for (int64_t n = 1; 2 * n <= length; ++n) {
      const Complex root = roots.at({integer(n), k});
      const Complex low = source(b, integer(n)).product();
      const Complex high = 2 * n < length ? source(b, integer(length - n)).product() : Complex{};
      cosines = multiply_add(low + high, {root.re, {}}, cosines);
      if (2 * n < length) sines = multiply_add(low - high, {{}, root.im}, sines);
    }
    sink(node, b, k, cosines + sines);
  });
}

}  // namespace kc::fft
