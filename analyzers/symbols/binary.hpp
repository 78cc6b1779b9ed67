// An executable or library on this machine, provided that it is still the one that the job ran.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>

#include "analyzers/symbols/fortran_calls.hpp"
#include "analyzers/symbols/source_frame.hpp"

namespace hpcdiag {

class DebugInfo;
class ElfFile;
namespace declared {
class Variables;
}

struct AddressRange {
  uint64_t start = 0;
  uint64_t size = 0;
};

struct LoadedBytes {
  uint64_t start = 0;
  std::span<const std::byte> bytes;
};

std::string hex_text(std::string_view bytes);

// An ELF file that names no dynamic loader, so that LD_PRELOAD does nothing for it.
bool is_statically_linked(const std::string& path);

class Binary {
 public:
  // `build_id` is in hex. Without one, a file written after `started_unix_s` counts as rebuilt.
  Binary(const std::string& path, const std::string& build_id, int64_t started_unix_s);
  explicit Binary(const std::string& path);  // whichever build is there
  ~Binary();

  bool found() const { return file_ != nullptr || debug_file_ != nullptr; }
  bool has_lines() const;
  int64_t built_unix_s() const;
  bool defines(std::string_view function) const;  // by its symbol
  InlineChain resolve(uint64_t address);          // never empty
  SiblingCalls sibling_calls(uint64_t return_address);
  std::string producer_at(uint64_t address) const;  // the compiler, and the options it recorded
  std::map<std::string, std::string> producers() const;  // the same, by source file
  declared::Variables* variables();                      // null without debug information

  // What decoding reads. Each gives nothing for an address that the file does not have.
  bool is_x86_64() const;
  std::optional<AddressRange> function_at(uint64_t address) const;
  std::span<const std::byte> loaded_bytes(uint64_t address, uint64_t size) const;
  LoadedBytes code_around(uint64_t address, uint64_t distance) const;
  std::string_view symbol_name(uint64_t function) const;  // if one starts there
  std::string_view imported_at(uint64_t slot) const;      // of the GOT
  bool writes_coverage() const;                           // it has gcov's or LLVM's runtime

 private:
  struct Symbol {
    uint64_t start;
    uint64_t size;
    const char* name;
  };

  // An OpenMP region's body, which the compiler made a function of.
  struct Region {
    std::string function;  // that it was written in
    uint32_t line = 0;
  };

  static void add_symbols(const ElfFile& file, std::vector<Symbol>& symbols);
  static const Symbol* covering(const std::vector<Symbol>& symbols, uint64_t address);
  const Symbol* symbol_at(uint64_t address) const { return covering(symbols_, address); }
  const std::map<uint64_t, std::string_view>& imports() const;
  std::string tidy_name(const std::string& name, uint64_t address, bool is_inlined) const;
  const Region* region_at(uint64_t address);  // null outside one
  std::optional<Region> find_region(AddressRange function);

  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<DebugInfo> debug_info_;
  std::unique_ptr<declared::Variables> variables_;
  std::vector<Symbol> symbols_;           // by start
  std::vector<Symbol> internal_symbols_;  // of a language runtime, from its debug file
  bool launches_regions_ = false;
  std::map<uint64_t, std::optional<Region>> regions_;  // by the function's start
  mutable std::optional<std::map<uint64_t, std::string_view>> imports_;
  mutable std::optional<bool> writes_coverage_;
};

}  // namespace hpcdiag
