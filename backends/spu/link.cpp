#include "backends/spu/link.h"

#include <fmt/core.h>

#include <set>

#include "backends/spu/layout.h"

namespace kc::spu {
namespace {

class Linker {
 public:
  Linker(const std::vector<Code>& functions, const Data& data) : functions_(functions), data_(data) {}

  Image run() {
    for (const Code& function : functions_) {
      const std::vector<Placed>& line = lines_.emplace_back(lay_out(function));
      image_.program.symbols.push_back({function.name, end_, static_cast<uint32_t>(4 * line.size())});
      end_ += 4 * line.size();
    }
    const uint32_t text_end = end_ = round_up(end_, 16);
    place_data();
    if (end_ > local_store_bytes) return {.program = {.end = end_}};
    image_.lines.resize(text_end / 4);
    for (size_t f = 0; f < functions_.size(); ++f) add_function(f);
    for (uint32_t at = 0; at < text_end; at += 4) {
      image_.program.text.resize(at + 4);
      write_big_endian(&image_.program.text[at], 4, encode(image_.lines[at / 4].instruction));
    }
    return image_;
  }

 private:
  void place_data() {
    std::set<int> used;
    for (const std::vector<Placed>& line : lines_) {
      for (const Placed& placed : line) used.insert(placed.inst.symbol);
    }
    used.erase(no_symbol);
    for (const bool zeroed : {false, true}) {
      for (const int symbol : used) {
        const Data::Object& object = data_.objects()[symbol];
        if (object.contents.empty() != zeroed) continue;
        addresses_[symbol] = end_;
        if (object.name == "setup") image_.setup = end_;
        if (object.name == "arguments") image_.arguments = end_;
        image_.program.symbols.push_back({object.name, end_, static_cast<uint32_t>(object.bytes)});
        image_.program.data.insert(image_.program.data.end(), object.contents.begin(), object.contents.end());
        end_ += object.bytes;
      }
    }
    image_.program.end = end_;
  }

  std::string label_at(uint32_t address) {
    std::string& label = image_.lines[address / 4].label;
    if (label.empty()) label = fmt::format(".L{:x}", address);
    return label;
  }

  void resolve_data(const Inst& inst, Image::Line& line) {
    int32_t& address = line.instruction.immediate;
    if (inst.symbol != no_symbol) address += static_cast<int32_t>(addresses_.at(inst.symbol));
    if (info(inst.op).form != Form::TAbsolute && inst.symbol == no_symbol) return;
    // An address outside the local store comes from a masked lane, or from a path that is never taken.
    const bool inside = address >= 0 && address < local_store_bytes;
    address &= local_store_bytes - 1;
    if (!inside || inst.symbol == no_symbol) return;
    line.immediate_name = data_.objects()[inst.symbol].name;
    if (inst.immediate != 0) line.immediate_name += fmt::format("{:+}", inst.immediate);
  }

  void add_function(size_t f) {
    const uint32_t start = image_.program.symbols[f].address;
    for (size_t i = 0; i < lines_[f].size(); ++i) {
      const Placed& placed = lines_[f][i];
      const Inst& inst = placed.inst;
      const uint32_t here = start + 4 * i;
      Image::Line& line = image_.lines[here / 4];
      const bool reads_target = info(inst.op).target == Use::Read || info(inst.op).target == Use::Both;
      line.instruction = {inst.op,    reads_target ? inst.in[2] : inst.result, inst.in[0],
                          inst.in[1], reads_target ? no_register : inst.in[2], inst.immediate};
      line.location = inst.location;
      line.buffer = inst.buffer;
      resolve_data(inst, line);
      if (placed.target >= 0 || placed.routine >= 0) {
        const Symbol& callee = image_.program.symbols[placed.routine + 1];
        const uint32_t target = placed.routine >= 0 ? callee.address : start + 4 * placed.target;
        line.immediate_name = placed.routine >= 0 ? callee.name : label_at(target);
        // Relative addresses wrap around the local store.
        line.instruction.immediate = static_cast<int32_t>((target - here) << 14) >> 14;
      }
      if (placed.branch >= 0) {
        line.branch_name = label_at(start + 4 * placed.branch);
        line.instruction.branch = 4 * (placed.branch - static_cast<int>(i));
      }
      if (inst.op == Opcode::Brnz && placed.target <= i) note_loop(f, placed.target, i);
    }
  }

  void note_loop(size_t f, int first, size_t branch) {
    const int block = lines_[f][first].block;
    const BasicBlock& body = functions_[f].blocks[block];
    if (body.exit.op != Opcode::Brnz || body.exit.target != block) return;
    const uint32_t start = image_.program.symbols[f].address;
    image_.loops.push_back({start + 4 * first, static_cast<uint32_t>(start + 4 * (branch + 1)), body.stages});
  }

  const std::vector<Code>& functions_;
  const Data& data_;
  std::vector<std::vector<Placed>> lines_;
  std::map<int, uint32_t> addresses_;
  uint32_t end_ = 0;
  Image image_;
};

}  // namespace

Image link(const std::vector<Code>& functions, const Data& data) { return Linker(functions, data).run(); }

}  // namespace kc::spu
