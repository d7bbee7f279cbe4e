#include "backends/imax/kernel/c_block.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "ir/simplify.h"

namespace kc::imax::kernel {
namespace {

template <class Code>
std::string_view spelled(Family family, Code code) {
  return opcode_name(family, static_cast<int>(code));
}

std::string literal(uint64_t value) {
  return value < 4096 ? fmt::format("{}LL", value) : fmt::format("{:#x}LL", value);
}

class BlockWriter {
 public:
  BlockWriter(const Mapping& mapping, CNames& names)
      : launches_(mapping.launches), block_(mapping.block), names_(names), results_(block_.instructions.size()) {
    for (const Axis& loop : launches_.loops) names_.bind(loop.index, names_.fresh(loop.index->name, ""));
    names_.bind(launches_.chip.index, "chip");
    for (const Origin& origin : launches_.origins) {
      const std::string value = names_.text(origin.value);
      (depends_on(origin.value, launches_.chip.index) ? each_chip_ : shared_)
          .push_back(fmt::format("const int64_t {} = {};",
                                 names_.bind(origin.variable, names_.fresh(origin.variable->name, "")), value));
    }
    name_results();
  }

  CBlock write(const std::string& name, const Options& options) && {
    const std::vector<std::string> body = statements();
    std::string code =
        fmt::format("  Ull CHIP, LOOP1, LOOP0, INIT1, INIT0, AR[{0}][4], BR[{0}][4][4];\n  Ull {1} = 1, unused{2};\n",
                    options.depth, first_launch, variables_);
    std::string indent = "  ";
    for (const Axis& loop : launches_.loops) {
      code += indent + c_for(loop, names_);
      indent += "  ";
    }
    for (const std::string& line : shared_) code += indent + line + "\n";
    if (launches_.chip.extent > 1) {
      code += indent + c_for(launches_.chip, names_);
      for (const std::string& line : each_chip_) code += fmt::format("{}  {}\n", indent, line);
      code += indent + "}\n";
    }
    code += fmt::format("//EMAX5A begin {} mapdist=0\n{}//EMAX5A end\n{}{} = 0;\n", name, loops(body, indent), indent,
                        first_launch);
    while (indent.size() > 2) code += (indent = indent.substr(2)) + "}\n";
    return {code, std::move(windows_)};
  }

 private:
  /// An address cannot come from AR, and a self-loop needs a variable for its seed. All else is pinned by its name.
  void name_results() {
    std::vector<bool> is_offset(results_.size());
    for (const Instruction& one : block_.instructions) {
      if (one.kind != Kind::Alu && one.operands[offset_operand].flows())
        is_offset[one.operands[offset_operand].instruction] = true;
    }
    std::map<std::pair<int, int>, int> loads;
    int sums = 0, offsets = 0;
    for (size_t i = 0; i < results_.size(); ++i) {
      const Instruction& one = block_.instructions[i];
      const auto [row, column, port] = one.unit;
      if (one.kind == Kind::Load) {
        results_[i] = fmt::format("BR[{}][{}][{}]", row, column, one.unaligned || loads[{row, column}]++ > 0 ? 0 : 1);
      } else if (one.self_loop || is_offset[i]) {
        results_[i] = one.restarts ? fmt::format("sum{}", sums++) : fmt::format("pos{}", offsets++);
        // In C the chips run one after another, so each needs a counter of its own.
        const bool per_chip = one.self_loop && !one.restarts && launches_.chip.extent > 1;
        variables_ += fmt::format(", {}{}", results_[i], per_chip ? fmt::format("[{}]", launches_.chip.extent) : "");
        if (per_chip) results_[i] += "[CHIP]";
      } else {
        results_[i] = fmt::format("AR[{}][{}]", row, column);
      }
    }
  }

  /// A variable that the host sets before each launch, for each chip if it depends on that.
  std::string host_variable(const std::string& stem, const std::string& value, bool per_chip) {
    std::string& name = hosts_[{stem, value}];
    if (!name.empty()) return name;
    const std::string plain = stem + std::to_string(host_counts_[stem]++);
    if (per_chip) each_chip_.push_back(fmt::format("{}[chip] = {};", plain, value));
    shared_.push_back(per_chip ? fmt::format("Ull {}[{}];", plain, launches_.chip.extent)
                               : fmt::format("Ull {} = {};", plain, value));
    return name = per_chip ? plain + "[CHIP]" : plain;
  }

  std::string address(const TensorRef& tensor, const std::string& suffix, const Expr& offset) {
    const std::string value = fmt::format("(Ull){}{}", names_.pointer(tensor),
                                          as_integer(offset) == 0 ? "" : " + (" + names_.text(offset) + ")");
    return host_variable(names_.stem(tensor) + suffix, value, launches_.varies(offset, launches_.chip));
  }

  std::string window_variable(const Region& region, const std::string& suffix, const Expr& offset) {
    std::string name = address(region.tensor, suffix, offset);
    if (std::ranges::count(windows_, name, &WindowVariable::name) == 0)
      windows_.push_back({name, region.tensor, offset});
    return name;
  }

  std::string operand(Value value) {
    if (!value) return "0LL";
    if (value.flows()) return results_[value.instruction];
    const HostWord& word = block_.hosts[value.host];
    if (const auto constant = word.constant()) return literal(*constant);
    const Expr low = word.low->type == Scalar::F32 ? bitcast(Scalar::U32, word.low) : cast(Scalar::U32, word.low);
    return host_variable("given",
                         fmt::format("{}{}", names_.text(low), word.high == word.low ? " * 0x100000001ULL" : ""),
                         launches_.varies(low, launches_.chip));
  }

  std::string exe(int index) {
    const Instruction& one = block_.instructions[index];
    const std::string& result = results_[index];
    std::array<std::string, 5> s;
    for (size_t i = 0; i < s.size(); ++i) s[i] = operand(one.operands[i]);
    if (one.restarts) {
      totals_ += result + "=";
      initial_total_ = std::exchange(s[0], block_.loops() == 2 ? fmt::format("INIT0?{0}:{0}", result) : result);
    } else if (one.self_loop) {
      const std::string seed = std::exchange(s[0], result), name = result.substr(0, result.find('['));
      name == result ? shared_.push_back(fmt::format("{} = {};", name, seed))
                     : each_chip_.push_back(fmt::format("{}[chip] = {};", name, seed));
    }
    if (one.gated) s[1] = fmt::format("INIT0?{}:0", s[1]);
    for (int i = 0; i < 3; ++i) s[i] += fmt::format(", {}", spelled(Family::Expansion, one.operands[i].expand));
    const std::string pin =
        result.starts_with("AR[") ? "" : fmt::format("KC_AT({}, {}); ", one.unit.row, one.unit.column);
    return fmt::format("{}exe({}, &{}, {}, {}, {}, {}, {}, {}, {});", pin, spelled(Family::First, one.ops.first),
                       result, s[0], s[1], s[2], spelled(Family::Second, one.ops.second), s[3],
                       spelled(Family::Third, one.ops.third), s[4]);
  }

  std::string mop(const Instruction& one, const std::string& value, const Expr& base) {
    const Region& region = block_.regions[one.region];
    const std::string start = address(region.tensor, "_at", base), top = window_variable(region, "_top", region.top);
    const std::string other = region.last_top ? window_variable(region, "_last", region.last_top) : "(Ull)0";
    // A table never changes, so an LMM that holds it from an earlier call may keep it.
    const std::string_view force = region.written                       ? (region.has_gaps ? "1" : "0")
                                   : region.tensor->role == Role::Table ? "0"
                                                                        : first_launch;
    return fmt::format("mop({0}, {1}, &{2}, {3}, {4}, {5}, {6}, {7}, 0, {8}, {9}, {7});",
                       spelled(Family::Access, one.access), region.written ? 3 : 1, value, start,
                       operand(one.operands[offset_operand]), spelled(Family::Mask, one.mask), top, region.bytes / 4,
                       force, other);
  }

  /// Unit by unit, which is the order that conv-c2c needs.
  std::vector<std::string> statements() {
    std::vector<int> order(results_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int index) {
      const Instruction& one = block_.instructions[index];
      return std::tuple(one.unit.row, one.unit.column, one.kind, index);
    });
    std::vector<std::string> lines;
    for (const int index : order) {
      const Instruction& one = block_.instructions[index];
      if (one.unaligned)
        lines.push_back(mop(one, fmt::format("BR[{}][{}][1]", one.unit.row, one.unit.column), simplify(one.base + 8)));
      lines.push_back(
          one.kind == Kind::Alu
              ? exe(index)
              : mop(one, one.kind == Kind::Load ? results_[index] : operand(one.operands[data_operand]), one.base));
    }
    return lines;
  }

  [[nodiscard]] std::string loops(const std::vector<std::string>& body, std::string indent) const {
    std::vector<std::string> headers{fmt::format("for (CHIP=0; CHIP<{}; CHIP++) {{", launches_.chip.extent)};
    if (block_.loops() == 2)
      headers.push_back(fmt::format("for (INIT1=1,LOOP1={},unused=0; LOOP1--; INIT1=0) {{", block_.outer_count));
    headers.push_back(fmt::format("for (INIT0=1,LOOP0={},{}; LOOP0--; INIT0=0) {{", block_.inner_count,
                                  totals_.empty() ? "unused=0" : totals_ + initial_total_));
    std::string code;
    for (const std::string& header : headers) {
      code += indent + header + "\n";
      indent += "  ";
    }
    for (const std::string& line : body) code += indent + line + "\n";
    for (size_t i = 0; i < headers.size(); ++i) code += (indent = indent.substr(2)) + "}\n";
    return code;
  }

  const Launches& launches_;
  const Block& block_;
  CNames& names_;
  std::vector<std::string> results_;
  std::string variables_;
  std::string totals_;
  std::string initial_total_;
  std::vector<std::string> shared_;
  std::vector<std::string> each_chip_;
  std::map<std::pair<std::string, std::string>, std::string> hosts_;
  std::map<std::string, int> host_counts_;
  std::vector<WindowVariable> windows_;
};

}  // namespace

CBlock c_block(const Mapping& mapping, const std::string& name, CNames& names, const Options& options) {
  return BlockWriter(mapping, names).write(name, options);
}

}  // namespace kc::imax::kernel
