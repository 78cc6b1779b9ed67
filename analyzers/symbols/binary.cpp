#include "analyzers/symbols/binary.hpp"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "analyzers/model/matching.hpp"
#include "analyzers/symbols/debug_files.hpp"
#include "analyzers/symbols/debug_info.hpp"
#include "analyzers/symbols/declared/variables.hpp"
#include "analyzers/symbols/decoding/callees.hpp"
#include "analyzers/symbols/names.hpp"
#include "analyzers/symbols/ownership.hpp"

namespace hpcdiag {

std::string hex_text(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

bool is_statically_linked(const std::string& path) {
  const ElfFile file(path);
  size_t count = 0;
  if (elf_kind(file.elf()) != ELF_K_ELF || elf_getphdrnum(file.elf(), &count) != 0) return false;
  GElf_Phdr segment;
  for (int index = 0; index < static_cast<int>(count); ++index) {
    if (gelf_getphdr(file.elf(), index, &segment) == nullptr || segment.p_type == PT_INTERP)
      return false;
  }
  return true;
}

Binary::Binary(const std::string& path, const std::string& build_id, int64_t started_unix_s)
    : file_(open_matching(path, build_id)) {
  if (file_ && build_id.empty() && file_->modified_unix_s() > started_unix_s) file_.reset();
  if (file_) {
    debug_info_ = std::make_unique<DebugInfo>(file_->elf());
    add_symbols(*file_, symbols_);
  }
  if (has_lines()) return;
  std::unique_ptr<ElfFile> debug_file = open_debug_file(path, build_id, file_.get());
  if (is_language_runtime(path)) {
    if (file_) debug_file_ = std::move(debug_file);
    if (debug_file_) add_symbols(*debug_file_, internal_symbols_);
    return;
  }
  // A middleware's lines are never blamed, so they are not worth a download.
  const bool is_application = owner_of(path, {}) != Owner::kMiddleware;
  debug_file_ =
      debug_file || !is_application ? std::move(debug_file) : download_debug_file(build_id);
  if (debug_file_) {
    debug_info_ = std::make_unique<DebugInfo>(debug_file_->elf());
    add_symbols(*debug_file_, symbols_);
  } else if (is_application && !symbols_.empty()) {
    launches_regions_ = std::any_of(imports().begin(), imports().end(), [](const auto& import) {
      return starts_with_any(import.second, {"GOMP_parallel", "__kmpc_fork_call"});
    });
  }
}

Binary::Binary(const std::string& path) : Binary(path, ElfFile(path).build_id(), INT64_MAX) {}

Binary::~Binary() = default;

bool Binary::has_lines() const {
  return debug_info_ && !debug_info_->empty();
}

int64_t Binary::built_unix_s() const {
  return found() ? (file_ ? file_ : debug_file_)->modified_unix_s() : 0;
}

bool Binary::defines(std::string_view function) const {
  return std::any_of(symbols_.begin(), symbols_.end(),
                     [function](const Symbol& symbol) { return symbol.name == function; });
}

void Binary::add_symbols(const ElfFile& file, std::vector<Symbol>& symbols) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0) continue;
      if (const char* name = elf_strptr(file.elf(), header.sh_link, symbol.st_name)) {
        symbols.push_back({symbol.st_value, symbol.st_size, name});
      }
    }
  }
  std::stable_sort(symbols.begin(), symbols.end(),
                   [](const Symbol& a, const Symbol& b) { return a.start < b.start; });
}

// In a stripped file the nearest symbol is often another function, so sizes are respected.
const Binary::Symbol* Binary::covering(const std::vector<Symbol>& symbols, uint64_t address) {
  auto after = std::upper_bound(symbols.begin(), symbols.end(), address,
                                [](uint64_t at, const Symbol& each) { return at < each.start; });
  if (after == symbols.begin()) return nullptr;
  const Symbol& symbol = *--after;
  return address - symbol.start < symbol.size ? &symbol : nullptr;
}

InlineChain Binary::resolve(uint64_t address) {
  InlineChain chain = debug_info_ ? debug_info_->resolve(address) : InlineChain();
  if (chain.empty()) chain.emplace_back();
  const Symbol* symbol = symbol_at(address);
  if (chain.back().function.empty() && symbol != nullptr) {
    chain.back().function = source_name(symbol->name);
  }
  const Region* region = region_at(address);
  for (SourceFrame& frame : chain) {
    const bool is_inlined = &frame != &chain.back();
    std::string name = tidy_name(frame.function, address, is_inlined);
    if (region != nullptr && (!is_inlined || is_nameless_region(name))) {
      if (!region->function.empty()) name = region->function;
      frame.region_line = region->line;
    }
    if (name != frame.function) frame.compiler_name = std::exchange(frame.function, name);
  }
  return chain;
}

std::string Binary::tidy_name(const std::string& name, uint64_t address, bool is_inlined) const {
  constexpr std::string_view kInternalAlias = "__GI_";  // glibc's
  if (const Symbol* internal = name.empty() ? covering(internal_symbols_, address) : nullptr) {
    const std::string_view symbol = internal->name;
    return source_name(
        std::string(symbol.substr(symbol.starts_with(kInternalAlias) ? kInternalAlias.size() : 0)));
  }
  // DWARF leaves out the scope of a lambda, which its symbol has.
  const Symbol* lambda =
      !is_inlined && name.starts_with("operator()") ? symbol_at(address) : nullptr;
  return without_template_arguments(lambda != nullptr ? source_name(lambda->name) : name);
}

const Binary::Region* Binary::region_at(uint64_t address) {
  const Symbol* symbol = symbol_at(address);
  if (symbol != nullptr ? !is_region(symbol->name) : !launches_regions_) return nullptr;
  const std::optional<AddressRange> function = function_at(address);
  if (!function) return nullptr;
  const auto [entry, is_new] = regions_.try_emplace(function->start);
  if (is_new) entry->second = find_region(*function);
  return entry->second ? &*entry->second : nullptr;
}

// GCC names a region after its function. Clang's, and any in a stripped file, are named after the
// code that launches them.
std::optional<Binary::Region> Binary::find_region(AddressRange function) {
  const Symbol* symbol = symbol_at(function.start);
  const auto first_line = [this](uint64_t start) {
    return debug_info_ ? debug_info_->first_line(start) : 0;
  };
  Region region{"", first_line(function.start)};
  if (symbol != nullptr && !is_nameless_region(symbol->name)) return region;
  if (!is_x86_64()) return std::nullopt;
  auto launch = decoding::region_launch(*this, function.start, symbol != nullptr);
  // At -O0 Clang launches a wrapper of the body, which is the next function.
  if (!launch && symbol != nullptr && symbol != &symbols_.back() &&
      contains(symbol->name, "debug")) {
    launch = decoding::region_launch(*this, symbol[1].start, true);
    region.line = first_line(symbol[1].start);
  }
  if (!launch) return std::nullopt;
  region.function = resolve(*launch).front().function;
  return region;
}

std::string Binary::producer_at(uint64_t address) const {
  return debug_info_ ? debug_info_->producer_at(address) : "";
}

std::map<std::string, std::string> Binary::producers() const {
  return debug_info_ ? debug_info_->producers() : std::map<std::string, std::string>();
}

declared::Variables* Binary::variables() {
  if (!variables_ && has_lines()) variables_ = std::make_unique<declared::Variables>(*debug_info_);
  return variables_.get();
}

bool Binary::is_x86_64() const {
  return found() && (file_ ? file_ : debug_file_)->is_x86_64();
}

std::optional<AddressRange> Binary::function_at(uint64_t address) const {
  if (const Symbol* symbol = symbol_at(address)) return AddressRange{symbol->start, symbol->size};
  return file_ ? file_->function_at(address) : std::nullopt;
}

std::span<const std::byte> Binary::loaded_bytes(uint64_t address, uint64_t size) const {
  return file_ ? file_->loaded_bytes(address, size) : std::span<const std::byte>();
}

LoadedBytes Binary::code_around(uint64_t address, uint64_t distance) const {
  if (!file_) return {};
  const uint64_t before = std::min(distance, address - file_->segment_at(address).start);
  return {address - before, file_->loaded_bytes(address - before, before + distance)};
}

std::string_view Binary::symbol_name(uint64_t function) const {
  const Symbol* symbol = symbol_at(function);
  return symbol != nullptr && symbol->start == function ? symbol->name : "";
}

const std::map<uint64_t, std::string_view>& Binary::imports() const {
  if (!imports_) imports_ = file_ ? file_->imports() : std::map<uint64_t, std::string_view>();
  return *imports_;
}

std::string_view Binary::imported_at(uint64_t slot) const {
  const auto found = imports().find(slot);
  return found != imports().end() ? found->second : "";
}

// Both runtimes are linked statically, and read these variables.
bool Binary::writes_coverage() const {
  if (!writes_coverage_) {
    writes_coverage_ =
        file_ && contains_any(file_->section(".rodata"), {"GCOV_PREFIX", "LLVM_PROFILE_FILE"});
  }
  return *writes_coverage_;
}

// An x86-64 call ends with an opcode byte and a 32-bit distance, so the calls to one target can be
// found without decoding the function. Elsewhere only the given call matches.
SiblingCalls Binary::sibling_calls(uint64_t return_address) {
  constexpr uint64_t kTail = 5;
  const Symbol* function = symbol_at(return_address - 1);
  if (!file_ || function == nullptr || return_address < function->start + kTail) return {};
  const std::span<const std::byte> code = file_->loaded_bytes(function->start, function->size);
  if (code.size() != function->size) return {};
  const auto call_ending_at = [&code](uint64_t end) {
    int32_t distance = 0;
    std::memcpy(&distance, &code[end - sizeof distance], sizeof distance);
    return std::pair(code[end - kTail], end + distance);
  };
  const uint64_t own_end = return_address - function->start;
  const InlineChain place = resolve(return_address - 1);
  SiblingCalls siblings;
  for (uint64_t end = kTail; end <= code.size(); ++end) {
    if (call_ending_at(end) != call_ending_at(own_end)) continue;
    const InlineChain other = resolve(function->start + end - 1);
    if (other == place) {
      siblings.index += end < own_end ? 1 : 0;
      ++siblings.count;
    } else if (other[0].path == place[0].path && other[0].line != place[0].line) {
      siblings.other_lines.push_back(other[0].line);
    }
  }
  return siblings;
}

}  // namespace hpcdiag
