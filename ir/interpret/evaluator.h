#pragma once

#include <cmath>
#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"
#include "ir/interpret/noise.h"

namespace kc {

constexpr int max_batch = 128;

/// A sum of doubles that keeps what each addition rounds off.
class AccurateSum {
 public:
  void add(double term) {
    const double sum = sum_ + term;
    const double taken = sum - sum_;
    lost_ += (sum_ - (sum - taken)) + (term - taken);
    sum_ = sum;
  }
  [[nodiscard]] double value() const { return std::isfinite(lost_) ? sum_ + lost_ : sum_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

/// The values of one expression at each point of a batch. It holds only one if they cannot differ.
struct Column {
  std::vector<Bits> values;
  int stride = 0;

  Bits& operator[](int point) { return values[point * stride]; }
  Bits operator[](int point) const { return values[point * stride]; }
};

/// Evaluates scalar expressions at a batch of points, one operation at a time.
class Evaluator {
 public:
  using Memory = std::function<const std::byte*(const TensorRef&)>;

  /// The caller sets the columns of the variables. Those in `uniform` have one value for a whole batch.
  Evaluator(const std::vector<Expr>& roots, const std::vector<Expr>& varying, const std::vector<Expr>& uniform,
            int64_t points, Memory memory, Noise& noise);

  /// The most points in a batch.
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] Column& column(const Expr& root_or_variable) { return columns_.at(root_or_variable); }
  /// Looks up where the tensors are now.
  void locate_tensors() { locate_tensors(program_); }
  void run(int points) { run(program_, points); }

 private:
  struct Instruction {
    Expr expr;
    Column* result = nullptr;
    std::vector<Column*> args;
    std::vector<Instruction> body;    ///< Of a Reduce: what depends on its index.
    const std::byte* data = nullptr;  ///< Of a Read.
  };
  using Program = std::vector<Instruction>;
  struct Scope;

  Column& add_column(const Expr& e, bool varies);
  Program compile(const std::vector<Expr>& roots, Scope& scope);
  void locate_tensors(Program& program);
  void run(const Program& program, int points);
  void run_reduce(const Instruction& reduce, int points);

  int width_ = 1;
  Memory memory_;
  Noise& noise_;
  std::unordered_map<Expr, Column> columns_;
  Program program_;
};

/// Fills `offsets` with the flat offset of each point. Throws std::logic_error if an index is out of range.
void flat_offsets(const Tensor& tensor, const std::vector<Column*>& indices, int points, int64_t* offsets);

}  // namespace kc
