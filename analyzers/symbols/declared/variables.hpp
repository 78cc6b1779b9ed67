// Finds a program's variables by their place, and by their name.
#pragma once

#include <map>

#include "analyzers/symbols/debug_info.hpp"
#include "analyzers/symbols/declared/dies.hpp"

namespace hpcdiag::declared {

class Variables {
 public:
  explicit Variables(DebugInfo& debug_info) : debug_info_(debug_info) {}

  std::vector<Variable> at_address(uint64_t address);
  // `offset` is from the canonical frame address of the function that holds the instruction.
  std::vector<Variable> in_frame(uint64_t instruction, int64_t offset);

  // The variable, parameter or member of `this` that a name means at an instruction, if certain.
  std::optional<Die> named(uint64_t instruction, std::string_view name);

 private:
  struct Static {
    uint64_t start;
    uint64_t end;
    Die die;  // a variable or a common block
  };

  void index();
  void add_statics(Die scope, int depth);
  std::optional<Die> declared_in(Die scope, std::string_view name, int depth);

  DebugInfo& debug_info_;
  bool is_indexed_ = false;
  std::vector<Static> statics_;
  std::map<std::string_view, Die> modules_;  // Fortran's
};

// Also of a base class. Nothing if there is none, or if the type's members are not described.
std::optional<Die> member_named(Die type, std::string_view name, int depth = 0);

}  // namespace hpcdiag::declared
