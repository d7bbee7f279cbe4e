#include "backends/imax/kernel/c_block.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>

#include "ir/simplify.h"
#include "ir/text.h"

namespace kc::imax::kernel {
namespace {

constexpr std::string_view citation = " // line ";
constexpr std::string_view condition_variable = ", ex0";

template <class Code>
std::string_view spelled(Family family, Code code) {
  return opcode_name(family, static_cast<int>(code));
}

std::string literal(uint64_t value) {
  return value < 4096 ? fmt::format("{}LL", value) : fmt::format("{:#x}LL", value);
}

/// What the first load of the instruction's unit gives.
std::string first_slot(const Instruction& one) { return fmt::format("BR[{}][{}][1]", one.unit.row, one.unit.column); }

/// The header of the inner loop gives every total the same start.
struct Counts {
  int chips = 1;
  std::string outer;
  std::string inner;
  std::string initial_total;
};

/// In the function of a shared block, these are the first values of each phase.
const Counts given_counts{1, "outer_count", "inner_count", "initial_total"};

std::string declarations(const CStatements& statements, const Options& options) {
  return fmt::format("  Ull CHIP, LOOP1, LOOP0, INIT1, INIT0, AR[{0}][4], BR[{0}][4][4];\n  Ull unused{1};\n",
                     options.depth, statements.variables);
}

std::string block_text(const CStatements& statements, const Counts& counts, const std::string& name, int mapdist,
                       const std::string& outer) {
  std::vector<std::string> headers{fmt::format("for (CHIP=0; CHIP<{}; CHIP++) {{", counts.chips)};
  if (statements.loops == 2) {
    headers.push_back(fmt::format("for (INIT1=1,LOOP1={},unused=0; LOOP1--; INIT1=0) {{", counts.outer));
  }
  headers.push_back(fmt::format("for (INIT0=1,LOOP0={},{}; LOOP0--; INIT0=0) {{", counts.inner,
                                statements.totals.empty() ? "unused=0" : statements.totals + counts.initial_total));
  std::string code = fmt::format("//EMAX5A begin {} mapdist={}\n", name, mapdist), indent = outer;
  for (const std::string& header : headers) {
    code += indent + header + "\n";
    indent += "  ";
  }
  for (const std::string& line : statements.lines) code += indent + line + "\n";
  return code + c_close(indent, outer) + "//EMAX5A end\n";
}

class BlockWriter {
 public:
  BlockWriter(const Mapping& mapping, CNames& names)
      : node_(mapping.node),
        launches_(mapping.launches),
        block_(mapping.block),
        names_(names),
        phase_(mapping.phases > 1 ? mapping.phase + 1 : 0),
        tag_(phase_ > 0 ? fmt::format("_{}", phase_) : ""),
        results_(block_.instructions.size()) {
    for (const Axis& loop : launches_.loops) names_.bind(loop.index, names_.fresh(loop.index->name, ""));
    names_.bind(launches_.chip.index, "chip");
    for (const Origin& origin : needed_origins()) {
      const std::string value = names_.text(origin.value);
      (depends_on(origin.value, launches_.chip.index) ? each_chip_ : shared_)
          .push_back(fmt::format("const int64_t {} = {};",
                                 names_.bind(origin.variable, names_.fresh(origin.variable->name, "")), value));
    }
    name_results();
  }

  CBlock write(const std::string& name, const Options& options) && {
    text_.lines = statements();
    text_.loops = block_.loops();
    std::string code = (phase_ > 0 ? "" : declarations(text_, options)) + c_clear(node_, names_);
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
    const Counts counts{block_.chips, std::to_string(block_.outer_count), std::to_string(block_.inner_count),
                        initial_total_};
    if (phase_ == 0) {
      code += block_text(text_, counts, name, block_.mapdist, indent);
    } else {
      code += fmt::format("{}kc_block_{}({}, (const Ull[]){{{}, {}, {}, {}}});\n", indent, name, phase_, counts.outer,
                          counts.inner, counts.initial_total, join(text_.given, ", "));
      windows_.push_back({given_counts.outer, nullptr, integer(block_.outer_count)});
      windows_.push_back({given_counts.inner, nullptr, integer(block_.inner_count)});
    }
    return {code + c_close(indent), std::move(windows_), std::move(text_)};
  }

 private:
  [[nodiscard]] std::vector<Origin> needed_origins() const {
    std::vector<Expr> users = block_.host_expressions();
    std::vector<Origin> needed;
    for (auto origin = launches_.origins.rbegin(); origin != launches_.origins.rend(); ++origin) {
      if (std::ranges::none_of(users, [&](const Expr& e) { return depends_on(e, origin->variable); })) continue;
      users.push_back(origin->value);
      needed.insert(needed.begin(), *origin);
    }
    return needed;
  }

  /// An address or a condition cannot come from AR, and a self-loop needs a variable for its seed. All else is pinned
  /// by its name.
  void name_results() {
    if (std::ranges::any_of(block_.instructions, &Instruction::is_conditional)) text_.variables += condition_variable;
    std::vector<std::string_view> stems(results_.size());
    for (const Instruction& one : block_.instructions) {
      for (const int operand : {condition_operands, condition_operands + 1, offset_operand}) {
        const int source = one.kind == Kind::Alu ? -1 : one.operands[operand].instruction;
        if (source >= 0) stems[source] = operand == offset_operand ? "pos" : "cond";
      }
    }
    std::map<std::pair<int, int>, int> loads;
    std::map<std::string_view, int> counts;
    for (size_t i = 0; i < results_.size(); ++i) {
      const Instruction& one = block_.instructions[i];
      const auto [row, column, port] = one.unit;
      if (one.kind == Kind::Load) {
        results_[i] = fmt::format("BR[{}][{}][{}]", row, column, one.unaligned || loads[{row, column}]++ > 0 ? 0 : 1);
      } else if (one.self_loop || !stems[i].empty()) {
        const std::string_view stem = one.restarts ? "sum" : one.self_loop ? "pos" : stems[i];
        results_[i] = fmt::format("{}{}{}", stem, counts[stem]++, tag_);
        // In C the chips run one after another, so each needs a counter of its own.
        const bool per_chip = one.self_loop && !one.restarts && launches_.chip.extent > 1;
        text_.variables +=
            fmt::format(", {}{}", results_[i], per_chip ? fmt::format("[{}]", launches_.chip.extent) : "");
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
    const std::string plain = stem + std::to_string(host_counts_[stem]++) + tag_;
    text_.given.push_back(plain);
    if (per_chip) each_chip_.push_back(fmt::format("{}[chip] = {};", plain, value));
    shared_.push_back(per_chip ? fmt::format("Ull {}[{}];", plain, launches_.chip.extent)
                               : fmt::format("Ull {} = {};", plain, value));
    return name = per_chip ? plain + "[CHIP]" : plain;
  }

  std::string address(const TensorRef& tensor, const std::string& suffix, const Expr& offset,
                      const Expr& is_null = {}) {
    const std::string value =
        fmt::format("{}(Ull){}{}", is_null ? names_.text(is_null) + " ? 0 : " : "", names_.pointer(tensor),
                    as_integer(offset) == 0 ? "" : " + (" + names_.text(offset) + ")");
    return host_variable(names_.stem(tensor) + suffix, value, launches_.varies(offset, launches_.chip));
  }

  std::string record(WindowVariable variable) {
    if (std::ranges::count(windows_, variable.name, &WindowVariable::name) == 0) windows_.push_back(variable);
    return std::move(variable.name);
  }

  /// The last six arguments of a `mop`.
  const std::string& window(int index, bool names_other) {
    std::string& text = window_texts_[{index, names_other}];
    if (!text.empty()) return text;
    const Region& region = block_.regions[index];
    const auto top = [&](const std::string& suffix, const Expr& offset, const Expr& is_null) {
      return record({address(region.tensor, suffix, offset, is_null), region.tensor, offset, is_null});
    };
    const std::string own = top("_top", region.top, region.is_idle);
    const std::string other = region.other_top && names_other
                                  ? top(region.written ? "_last" : "_next", region.other_top, region.skips_other)
                                  : "(Ull)0";
    const Expr force = force_of(region, launches_, block_.mapdist);
    const std::string value =
        region.is_resident ? fmt::format("!{} && ({})", kept_flag, names_.text(force)) : names_.text(force);
    const std::string forced =
        force->op == Op::Const && !region.is_resident
            ? value
            : record({host_variable("force", value, false), nullptr, force, {}, region.is_resident});
    return text =
               fmt::format("{0}, {1}, 0, {2}, {3}, {1}", own, region.is_scratch ? 0 : region.bytes / 4, forced, other);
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
    if (one.folded) s[0] = first_slot(one);
    if (one.restarts) {
      text_.totals += result + "=";
      initial_total_ = std::exchange(s[0], block_.loops() == 2 ? fmt::format("INIT0?{0}:{0}", result) : result);
    } else if (one.self_loop) {
      const std::string given = std::exchange(s[0], result), name = result.substr(0, result.find('['));
      const std::string seed = given.ends_with("[CHIP]") ? given.substr(0, given.find('[')) + "[chip]" : given;
      const bool per_chip = name != result;
      (per_chip     ? each_chip_
       : phase_ > 0 ? text_.seeds
                    : shared_)
          .push_back(fmt::format("{}{} = {};", name, per_chip ? "[chip]" : "", seed));
    }
    if (one.gated) s[1] = fmt::format("INIT0?{}:0", s[1]);
    for (int i = 0; i < 3; ++i) {
      const bool names_variant = i == 0 && has_variants(one.ops.first);
      s[i] += fmt::format(", {}", names_variant ? spelled(Family::Variant, one.ops.variant)
                                                : spelled(Family::Expansion, one.operands[i].expand));
    }
    const std::string pin =
        result.starts_with("AR[") ? "" : fmt::format("KC_AT({}, {}); ", one.unit.row, one.unit.column);
    return fmt::format("{}exe({}, &{}, {}, {}, {}, {}, {}, {}, {});", pin, spelled(Family::First, one.ops.first),
                       result, s[0], s[1], s[2], spelled(Family::Second, one.ops.second), s[3],
                       spelled(Family::Third, one.ops.third), s[4]);
  }

  std::string mop(const Instruction& one, const std::string& value, const Expr& base) {
    const Region& region = block_.regions[one.region];
    const std::string start = address(region.tensor, "_at", base);
    // Each unit that names a prefetch into another row takes the slots of a unit there.
    const std::string& range = window(one.region, block_.mapdist == 0 || region.written || one.unit.column == 0);
    std::string condition = one.kind == Kind::Store ? "3" : "1", test;
    if (one.is_conditional()) {
      constexpr uint16_t either = 0xeeee;
      condition = "ex0";
      test = fmt::format("cex(OP_CEXE, &ex0, 0, 0, {}, {}, {:#x}); ", operand(one.operands[condition_operands + 1]),
                         operand(one.operands[condition_operands]), either);
    }
    const std::string offset = operand(one.operands[offset_operand]);
    const std::string place = one.by_base ? fmt::format("{}, {}, MSK_D0", offset, start)
                                          : fmt::format("{}, {}, {}", start, offset, spelled(Family::Mask, one.mask));
    return fmt::format("{}mop({}, {}, &{}, {}, {});", test, spelled(Family::Access, one.access), condition, value,
                       place, range);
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
      const std::string cited =
          fmt::format("{}{}", citation, (one.origin.line > 0 ? one.origin : node_.location()).line);
      if (one.kind == Kind::Store) {
        const int data = one.operands[data_operand].instruction;
        if (one.folded) {
          const Instruction load{.kind = Kind::Load,
                                 .operands = {one.operands[offset_operand]},
                                 .access = Access::Ldwr,
                                 .region = one.region};
          lines.insert(lines.end() - 1, mop(load, first_slot(one), one.base) + cited);
        }
        lines.push_back(mop(one, results_[data], one.base) + cited);
        continue;
      }
      if (one.unaligned) lines.push_back(mop(one, first_slot(one), simplify(one.base + 8)) + cited);
      lines.push_back((one.kind == Kind::Alu ? exe(index) : mop(one, results_[index], one.base)) + cited);
    }
    return lines;
  }

  const Node& node_;
  const Launches& launches_;
  const Block& block_;
  CNames& names_;
  int phase_;        ///< From 1, or 0 if the block is its own.
  std::string tag_;  ///< What tells its variables from those of other phases.
  std::vector<std::string> results_;
  CStatements text_;
  std::string initial_total_ = "0";
  std::vector<std::string> shared_;
  std::vector<std::string> each_chip_;
  std::map<std::pair<std::string, std::string>, std::string> hosts_;
  std::map<std::string, int> host_counts_;
  std::vector<WindowVariable> windows_;
  std::map<std::pair<int, bool>, std::string> window_texts_;
};

}  // namespace

CBlock c_block(const Mapping& mapping, const std::string& name, CNames& names, const Options& options) {
  return BlockWriter(mapping, names).write(name, options);
}

std::string c_shared_block(const std::vector<CStatements>& phases, const std::string& name, const Options& options) {
  const std::array common{given_counts.outer, given_counts.inner, given_counts.initial_total};
  CStatements all;
  std::string values;
  for (size_t i = 0; i < common.size(); ++i) values += fmt::format("  Ull {} = values[{}];\n", common[i], i);
  for (int phase = 1; const CStatements& one : phases) {
    for (size_t i = common.size(); const std::string& given : one.given) {
      values += fmt::format("  Ull {} = phase == {} ? values[{}] : 0;\n", given, phase, i++);
    }
    for (const std::string& seed : one.seeds) values += "  " + seed + "\n";
    const bool repeats =
        one.variables.starts_with(condition_variable) && all.variables.find(condition_variable) != std::string::npos;
    all.variables += one.variables.substr(repeats ? condition_variable.size() : 0);
    all.lines.insert(all.lines.end(), one.lines.begin(), one.lines.end());
    all.totals += one.totals;
    all.loops = std::max(all.loops, one.loops);
    ++phase;
  }
  return fmt::format(
      "\n/* One launch of one phase. The windows of the other phases are null. */\n"
      "static void kc_block_{}(int phase, const Ull* values) {{\n{}{}{}}}\n",
      name, declarations(all, options), values, block_text(all, given_counts, name, 0, "  "));
}

std::optional<int> cited_line(std::string_view statement) {
  const size_t at = statement.rfind(citation);
  if (at == std::string_view::npos) return std::nullopt;
  int line = 0;
  std::from_chars(statement.data() + at + citation.size(), statement.data() + statement.size(), line);
  return line;
}

}  // namespace kc::imax::kernel
