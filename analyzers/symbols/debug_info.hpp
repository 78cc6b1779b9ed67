// Lines and inlined functions, from DWARF.
#pragma once

#include <elfutils/libdw.h>

#include <map>

#include "analyzers/symbols/source_frame.hpp"

namespace hpcdiag {

class DebugInfo {
 public:
  explicit DebugInfo(Elf* elf);  // which must outlive this
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  bool empty() const { return units_.empty(); }
  InlineChain resolve(uint64_t address);         // empty if no unit covers the address
  uint32_t first_line(uint64_t function) const;  // 0 if it is unknown
  std::string producer_at(uint64_t address) const;
  std::map<std::string, std::string> producers() const;  // by the name of the unit's source file

  // The function that holds the address, then the blocks and inlined calls in it that do.
  std::vector<Dwarf_Die> scopes_at(uint64_t address);
  Dwarf* dwarf() const { return dwarf_; }

 private:
  struct Extent {
    uint64_t end;
    Dwarf_Die die;
  };
  using Extents = std::map<uint64_t, Extent>;  // by start

  static void add_extents(Dwarf_Die die, Extents& extents);
  static void add_functions(Dwarf_Die parent, Extents& extents, int depth);
  static const Extent* covering(const Extents& extents, uint64_t address);
  const Extent* function_at(Dwarf_Die unit, uint64_t address);

  Dwarf* dwarf_;
  Extents units_;  // from the units themselves, because Clang writes no .debug_aranges
  std::map<Dwarf_Off, Extents> functions_by_unit_;
};

}  // namespace hpcdiag
