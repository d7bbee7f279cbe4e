#pragma once

#include <string>

#include "passes/fft/butterfly.h"
#include "passes/fft/indices.h"
#include "passes/fft/plan.h"

// Builds the nodes of complex transforms. They read through a Source and write through a Sink, so that whatever comes
// before or after a transform is part of its first or last stage.
namespace kc::fft {

/// Element `n` of the transform at these batch indices.
using Source = std::function<Twiddled(const Indices& batch, const Expr& n)>;
/// Adds the writes of element `k` of the result to a node.
using Sink = std::function<void(Node& node, const Indices& batch, const Expr& k, const Complex& value)>;

/// The independent transforms. If `across`, the last extent lies along memory, so that its transforms share vectors.
struct Batch {
  Extents extents;
  bool across = false;
};

/// An array of complex numbers with the two parts at one of its dimensions. With no such dimension it holds
/// only the real parts.
struct ComplexArray {
  TensorRef tensor;
  std::optional<int> parts;

  [[nodiscard]] Complex at(const Indices& indices) const;
  void write(Node& node, const Indices& indices, const Complex& value) const;
};

/// As `8 x 4 x 4`.
[[nodiscard]] std::string radix_list(const std::vector<int>& radices);

class StageBuilder {
 public:
  StageBuilder(const Machine& machine, Scalar type, std::string name, Location location);

  /// The forward transform, of a smooth length.
  void transform(int64_t length, const Batch& batch, const Source& source, const Sink& sink);

  /// Adds a node over the batch and `count` elements, whose writes come from `body`.
  void each_element(const std::string& role, int64_t count, const Batch& batch,
                    const std::function<void(Node&, const Indices& batch, const Expr& k)>& body);

  /// A temporary with `count` elements for each transform of the batch.
  struct Signal {
    ComplexArray array;
    bool across;

    [[nodiscard]] Complex at(const Indices& batch, const Expr& k) const;
    [[nodiscard]] Sink sink() const;
  };
  [[nodiscard]] Signal signal(int64_t count, const Batch& batch);

  /// A table of rows x columns values. Neighbours along the columns are consecutive reals.
  [[nodiscard]] ComplexArray table(int64_t rows, int64_t columns,
                                   const std::function<std::complex<double>(int64_t, int64_t)>& value) const;

  // In turned.cpp: a batch of rows as columns, with a transform in each lane.
  [[nodiscard]] Batch in_lanes(const Extents& batch) const;
  /// A temporary for the columns of these rows.
  [[nodiscard]] ComplexArray turned_like(const ComplexArray& rows, const Extents& batch);
  enum class Towards : uint8_t { Columns, Rows };
  /// Adds the node that copies one to the other.
  void turn(const ComplexArray& rows, const ComplexArray& columns, const Extents& batch, Towards towards);

  [[nodiscard]] const Planner& planner() const { return planner_; }
  [[nodiscard]] const std::string& description() const { return description_; }
  [[nodiscard]] std::vector<Step> take_steps() { return std::move(steps_); }

 private:
  void rows(int64_t length, const Extents& batch, const Source& source, const Sink& sink);
  void head_and_tail(const RowPlan& plan, const Extents& batch, const Source& source, const Sink& sink);
  void head_stages(const std::vector<int>& radices, int64_t length, const Extents& batch, const Source& source,
                   const Sink& sink);
  /// In rolled.cpp. Adds nothing, and returns false, if the loop would be short or the transform outgrows near memory.
  bool rolled_stages(int64_t length, const Extents& batch, const Source& source, const Sink& sink);
  void sorting_stage(int radix, int64_t length, const Expr& span, const Extents& batch, const Source& source,
                     const Sink& sink);
  /// In wide.cpp. Adds nothing, and returns false, if the batch is small or the transform outgrows near memory.
  bool wide_stages(int64_t length, const Extents& batch, const Source& source, const Sink& sink);
  void wide_stage(int radix, int64_t length, int64_t span, const Extents& batch, const Source& source,
                  const Sink& sink);

  void direct(int64_t length, const Extents& batch, const Source& source, const Sink& sink);
  /// Which of its two arrays the last stage goes through from start to end.
  enum class Ends : uint8_t { InBufferOrder, InOutputOrder };
  void columns(const std::vector<int>& radices, const Extents& batch, const Source& source, const Sink& sink,
               int64_t spare_lanes = 0, Ends ends = Ends::InBufferOrder);
  void blocked_columns(const std::vector<int>& radices, Extents batch, int64_t width, const Source& source,
                       const Sink& sink);

  /// A temporary whose parts lie before its last `inner` dimensions.
  [[nodiscard]] ComplexArray temporary(Extents shape, int inner);
  [[nodiscard]] TensorRef real_temporary(const Extents& shape);
  [[nodiscard]] Extents in_place_shape(const std::vector<int>& radices) const;
  [[nodiscard]] Node start_node(const std::string& role) const;
  void add_butterflies(Node& node, int radix, const std::function<Twiddled(int)>& input,
                       const std::function<void(int, const Complex&)>& output);
  /// The lanes in which the stages after the head keep their columns: in order, or so that the last stage can join
  /// real and imaginary parts cheaply.
  struct LaneOrder {
    int lanes = 1;
    int bytes = 4;

    [[nodiscard]] Expr column_at(const Expr& lane) const;
    [[nodiscard]] Expr lane_of(const Expr& column) const;
  };
  [[nodiscard]] LaneOrder lane_order(int64_t width, size_t batch_rank, const Sink& sink) const;
  /// The same, so that the first stage can split them cheaply.
  [[nodiscard]] LaneOrder lane_order(size_t batch_rank, const Source& source) const;
  [[nodiscard]] bool is_large_table(int64_t values) const;
  /// root_of_unity(row_at(row) * column, order).
  [[nodiscard]] ComplexArray twiddles(int64_t rows, int64_t columns, int64_t order, LaneOrder lanes,
                                      const std::function<int64_t(int64_t)>& row_at = std::identity()) const;
  [[nodiscard]] ComplexArray twiddles(int64_t rows, int64_t columns, int64_t order) const {
    return twiddles(rows, columns, order, {});
  }
  /// The first stage's results, where `array` holds them, with their twiddles.
  [[nodiscard]] Source after_head(const ComplexArray& array, const Extents& digits, int64_t columns, int64_t order,
                                  LaneOrder lanes) const;

  // In four_steps.cpp.
  void four_steps(const RowPlan& plan, const Extents& batch, const Source& source, const Sink& sink);
  /// Multiplies element `k` of a column's transform by its factor for the second half.
  using Crossing = std::function<Complex(const Expr& column, const Expr& k, const Complex& value)>;
  [[nodiscard]] Crossing crossing_factors(int radix, int64_t middle, int64_t count, LaneOrder order) const;
  [[nodiscard]] int64_t rows_in_block(int radix, int64_t middle, int64_t count) const;

  // In turned.cpp.
  /// Columns in strips of whole vectors. A vector that would pass the last column moves back.
  struct Strips {
    int64_t count;
    int64_t width;
    int lanes;
    LaneOrder order;

    [[nodiscard]] int64_t strips() const { return ceil_div(count, width); }
    /// The column at a place in a strip.
    [[nodiscard]] Expr at(const Expr& strip, const Expr& place) const;
    /// The same, where places run on through all the strips.
    [[nodiscard]] int64_t at(int64_t place) const;
  };
  void columns_in_strips(const std::vector<int>& radices, const Extents& batch, int64_t width, const Source& source,
                         const Sink& sink);
  /// Its column is a place that runs on through all the strips.
  [[nodiscard]] Crossing turning_factors(const Strips& across, int64_t height) const;
  void turned_matrix(const RowPlan& plan, const Extents& batch, const Source& source, const Sink& sink);

  Machine machine_;
  Scalar type_;
  std::string name_;
  Location location_;
  Planner planner_;
  std::string description_;
  std::vector<Step> steps_;
};

}  // namespace kc::fft
