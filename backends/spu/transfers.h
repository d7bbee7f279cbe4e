#pragma once

#include "backends/spu/lower.h"
#include "ir/cell/schedule.h"

namespace kc::spu {

/// Where a routine finds its buffers and then its indices, a quadword each.
[[nodiscard]] int arguments_area(Data& data, size_t count);
/// Where the PPE writes the Setup.
[[nodiscard]] int setup_area(Data& data, const cell::Schedule& schedule);

/// The DMA, signal and call statements of a schedule.
class Transfers {
 public:
  Transfers(Lowering& lowering, const cell::Schedule& schedule);

  void lower(const Stmt& stmt);

  void write(Channel channel, Reg value, int buffer = -1);
  Reg read(Channel channel);
  /// A quadword of the Setup.
  Reg setup(const Expr& entry);

 private:
  void lower(const Copy& copy);
  void lower(const Signal& signal);
  void lower(const Receive& receive);
  void lower(const Invoke& invoke);
  Reg write_list(const Copy& copy, Reg far);
  void issue(Reg local, Reg entry, Reg low, Reg size, const Expr& tag, int command, cell::Order order, int buffer = -1);

  Lowering& lowering_;
  Builder& b_;
  Evaluator& evaluator_;
  const cell::Schedule& schedule_;
};

}  // namespace kc::spu
