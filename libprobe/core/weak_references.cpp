#include "libprobe/core/weak_references.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "libprobe/core/modules.hpp"
#include "libprobe/core/storage.hpp"
#include "libprobe/core/system.hpp"

namespace hpcdiag::probe {
namespace {

#if defined(__aarch64__)
constexpr unsigned kAddressSlot = R_AARCH64_GLOB_DAT;
constexpr unsigned kRelative = R_AARCH64_RELATIVE;
#else
constexpr unsigned kAddressSlot = R_X86_64_GLOB_DAT;
constexpr unsigned kRelative = R_X86_64_RELATIVE;
#endif

struct Reference {
  void** slot;
  const char* symbol;
  bool read_only;
};

uintptr_t page_of(uintptr_t address) {
  return address / getpagesize() * getpagesize();
}

struct Linkage {
  std::span<const Elf64_Rela> relocations;
  const Elf64_Sym* symbols = nullptr;
  const char* names = nullptr;
  uintptr_t read_only_start = 0;
  uintptr_t read_only_end = 0;
};

Linkage linkage_of(const dl_phdr_info& module) {
  Linkage linkage;
  std::array<uintptr_t, DT_NUM> tags{};
  for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    const uintptr_t start = module.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO) {
      linkage.read_only_start = page_of(start);
      linkage.read_only_end = page_of(start + segment.p_memsz);
    }
    // The loader makes these addresses absolute only where it can write, so not in the vDSO.
    if (segment.p_type != PT_DYNAMIC || (segment.p_flags & PF_W) == 0) continue;
    for (const auto* tag = reinterpret_cast<Elf64_Dyn*>(start); tag->d_tag != DT_NULL; ++tag) {
      if (tag->d_tag > 0 && tag->d_tag < DT_NUM) tags[tag->d_tag] = tag->d_un.d_ptr;
    }
  }
  if (tags[DT_RELA] <= module.dlpi_addr) return {};
  linkage.relocations = {reinterpret_cast<Elf64_Rela*>(tags[DT_RELA]),
                         tags[DT_RELASZ] / sizeof(Elf64_Rela)};
  linkage.symbols = reinterpret_cast<Elf64_Sym*>(tags[DT_SYMTAB]);
  linkage.names = reinterpret_cast<char*>(tags[DT_STRTAB]);
  return linkage;
}

int collect_references(dl_phdr_info* module, size_t /*size*/, void* found) {
  const Linkage linkage = linkage_of(*module);
  // Relative relocations come first and can number hundreds of thousands: stop short of them.
  for (auto at = linkage.relocations.rbegin(); at != linkage.relocations.rend(); ++at) {
    const size_t symbol_index = ELF64_R_SYM(at->r_info);
    if (ELF64_R_TYPE(at->r_info) == kRelative) break;
    if (ELF64_R_TYPE(at->r_info) != kAddressSlot) continue;
    const Elf64_Sym& symbol = linkage.symbols[symbol_index];
    if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK || symbol.st_shndx != SHN_UNDEF) continue;
    const uintptr_t address = module->dlpi_addr + at->r_offset;
    auto** slot = reinterpret_cast<void**>(address);
    const std::string_view name = linkage.names + symbol.st_name;
    if (!is_probe_code(*slot) || name.starts_with("hpcdiag_")) continue;
    static_cast<Array<Reference>*>(found)->push_back(
        {slot, name.data(), address >= linkage.read_only_start && address < linkage.read_only_end});
  }
  return 0;
}

void clear(const Reference& reference) {
  auto* page = reinterpret_cast<void*>(page_of(reinterpret_cast<uintptr_t>(reference.slot)));
  if (reference.read_only && mprotect(page, getpagesize(), PROT_READ | PROT_WRITE) != 0) return;
  *reference.slot = nullptr;
  if (reference.read_only) mprotect(page, getpagesize(), PROT_READ);
}

}  // namespace

void clear_false_weak_references() {
  static std::atomic<uint64_t> checked_libraries{0};
  static std::atomic<bool> busy{false};
  const InsideProbe inside;
  const uint64_t libraries = libraries_ever_loaded();
  // Two threads must not change one page's protection at once.
  if (checked_libraries == libraries || busy.exchange(true)) return;
  Array<Reference> references;
  dl_iterate_phdr(collect_references, &references);
  for (const Reference& reference : references) {
    if (next_definition(reference.symbol) == nullptr) clear(reference);
  }
  references.release();
  checked_libraries = libraries;
  busy = false;
}

}  // namespace hpcdiag::probe
