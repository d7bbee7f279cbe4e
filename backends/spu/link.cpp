#include "backends/spu/link.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "backends/spu/layout.h"

namespace kc::spu {
namespace {

using Addresses = std::map<int, uint32_t>;

/// The data that some code names.
std::set<int> symbols_of(const Functions& functions) {
  std::set<int> used;
  for (const Code& function : functions) {
    for (const BasicBlock& block : function.blocks) {
      for (const Inst& inst : block.code) used.insert(inst.symbol);
    }
  }
  used.erase(no_symbol);
  return used;
}

class Linker {
 public:
  /// Places the code and the constants.
  Linker(const Functions& functions, const Data& data, uint32_t origin) : functions_(functions), data_(data) {
    uint32_t& end = module_.program.end = module_.origin = origin;
    for (const Code& function : functions_) {
      const auto bytes = static_cast<uint32_t>(4 * placed_.emplace_back(lay_out(function)).size());
      callees_[function.routine] = module_.program.symbols.emplace_back(Symbol{function.name, end, bytes});
      end += bytes;
    }
    end = round_up(end, 16);
    module_.lines.resize((end - origin) / 4);
    for (const int symbol : symbols_of(functions_)) {
      if (!data_.objects()[symbol].contents.empty()) place(symbol);
    }
  }

  /// Adds the areas among these symbols at the end, and returns their addresses.
  Addresses place_areas(const std::set<int>& symbols) {
    Addresses areas;
    for (const int symbol : symbols) {
      if (data_.objects()[symbol].contents.empty()) areas[symbol] = place(symbol);
    }
    return areas;
  }

  [[nodiscard]] uint32_t end() const { return module_.program.end; }

  Module encode(const Addresses& areas, uint32_t overlay_origin) {
    addresses_.insert(areas.begin(), areas.end());
    callees_[overlay_entry] = {overlay_area, overlay_origin};
    for (size_t f = 0; f < functions_.size(); ++f) add_function(f);
    module_.program.text.resize(4 * module_.lines.size());
    for (size_t i = 0; i < module_.lines.size(); ++i) {
      write_big_endian(&module_.program.text[4 * i], 4, spu::encode(module_.lines[i].instruction));
    }
    return std::move(module_);
  }

 private:
  uint32_t place(int symbol) {
    const Data::Object& object = data_.objects()[symbol];
    Executable& program = module_.program;
    program.symbols.push_back({object.name, program.end, static_cast<uint32_t>(object.bytes)});
    program.data.insert(program.data.end(), object.contents.begin(), object.contents.end());
    return addresses_[symbol] = std::exchange(program.end, program.end + object.bytes);
  }

  Module::Line& line_at(uint32_t address) { return module_.lines[(address - module_.origin) / 4]; }

  std::string label_at(uint32_t address) {
    std::string& label = line_at(address).label;
    if (label.empty()) label = fmt::format(".L{:x}", address);
    return label;
  }

  void resolve_data(const Inst& inst, Module::Line& line) {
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
    const uint32_t start = module_.program.symbols[f].address;
    for (size_t i = 0; i < placed_[f].size(); ++i) {
      const Placed& placed = placed_[f][i];
      const Inst& inst = placed.inst;
      const uint32_t here = start + 4 * i;
      Module::Line& line = line_at(here);
      const bool reads_target = info(inst.op).target == Use::Read || info(inst.op).target == Use::Both;
      line.instruction = {inst.op,    reads_target ? inst.in[2] : inst.result, inst.in[0],
                          inst.in[1], reads_target ? no_register : inst.in[2], inst.immediate};
      line.location = inst.location;
      line.buffer = inst.buffer;
      resolve_data(inst, line);
      if (inst.op == Opcode::Brsl && placed.routine != overlay_entry) line.routine = placed.routine;
      if (placed.target >= 0 || placed.routine >= 0) {
        const uint32_t target = placed.routine >= 0 ? callees_.at(placed.routine).address : start + 4 * placed.target;
        line.immediate_name = placed.routine >= 0 ? callees_.at(placed.routine).name : label_at(target);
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
    const int block = placed_[f][first].block;
    const BasicBlock& body = functions_[f].blocks[block];
    if (body.exit.op != Opcode::Brnz || body.exit.target != block) return;
    const uint32_t start = module_.program.symbols[f].address;
    module_.loops.push_back({start + 4 * first, static_cast<uint32_t>(start + 4 * (branch + 1)), body.stages});
  }

  const Functions& functions_;
  const Data& data_;
  std::vector<std::vector<Placed>> placed_;
  std::map<int, Symbol> callees_;  ///< By routine.
  Addresses addresses_;
  Module module_;
};

}  // namespace

int64_t overlay_bytes(const Functions& functions, const Data& data) { return Linker(functions, data, 0).end(); }

Image link(const Functions& resident, const std::vector<Functions>& overlays, const Data& data) {
  std::set<int> symbols = symbols_of(resident);
  for (const Functions& overlay : overlays) symbols.merge(symbols_of(overlay));
  Linker linker(resident, data, 0);
  const Addresses areas = linker.place_areas(symbols);
  if (linker.end() > local_store_bytes) throw TooMuchCode();
  std::map<std::string, uint32_t> named;
  for (const auto& [symbol, address] : areas) named[data.objects()[symbol].name] = address;

  const uint32_t origin = named[overlay_area];
  Image image{.resident = linker.encode(areas, origin),
              .setup = named[setup_area],
              .arguments = named[arguments_area],
              .overlay_number = named[overlay_arguments_area]};
  for (const Functions& overlay : overlays) {
    image.overlays.push_back(Linker(overlay, data, origin).encode(areas, origin));
  }
  return image;
}

}  // namespace kc::spu
