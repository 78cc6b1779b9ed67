#include "libprobe/threads/gomp_runtime.hpp"

#include <dlfcn.h>
#include <link.h>

#include "libprobe/core/hash_map.hpp"
#include "libprobe/core/locks.hpp"
#include "libprobe/core/modules.hpp"

namespace hpcdiag::probe::threads {
namespace {

const link_map* module_of(const void* address) {
  Dl_info info;
  link_map* module = nullptr;
  dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
  return module;
}

uintptr_t dynamic_entry(const link_map& module, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = module.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// An OpenMP function that the loader has already given this module, other than the probe's.
const void* bound_function(const link_map& module) {
  const auto address = [&](ElfW(Sxword) tag) {
    const uintptr_t value = dynamic_entry(module, tag);
    return value < module.l_addr ? value + module.l_addr : value;
  };
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(address(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(address(DT_STRTAB));
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), {DT_RELA, DT_RELASZ}}) {
    for (const auto& relocation : std::span(reinterpret_cast<const ElfW(Rela)*>(address(table)),
                                            dynamic_entry(module, size) / sizeof(ElfW(Rela)))) {
      const std::string_view name = names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
      if (!name.starts_with("GOMP_") && !name.starts_with("omp_get_")) continue;
      const void* target = *reinterpret_cast<void* const*>(module.l_addr + relocation.r_offset);
      if (target != nullptr && !is_probe_code(target) && module_of(target) != &module)
        return target;
    }
  }
  return nullptr;
}

void* find(void* scope, const char* name) {
  void* function = dlsym(scope, name);
  if (function == nullptr) dlerror();
  return is_probe_code(function) ? nullptr : function;
}

// It stays open, since its addresses are kept.
void* open_module(const link_map* module) {
  if (module == nullptr || module->l_name[0] == '\0') return nullptr;
  void* library = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) dlerror();
  return library;
}

// What is bound already; else what the loader would bind: the global scope, then the module's own.
void* library_for(const void* code, bool& guessed) {
  constexpr const char* kAnyFunction = "GOMP_barrier";
  const link_map* module = module_of(code);
  const void* function = module == nullptr ? nullptr : bound_function(*module);
  void* library = function == nullptr ? nullptr : open_module(module_of(function));
  if (library != nullptr && find(library, kAnyFunction) != nullptr) return library;
  if (find(RTLD_NEXT, kAnyFunction) != nullptr) return RTLD_NEXT;
  function = nullptr;
  if (void* own = open_module(module)) {
    function = find(own, kAnyFunction);
    dlclose(own);
  }
  guessed = function == nullptr;
  if (guessed) function = next_definition(kAnyFunction);
  return function == nullptr ? nullptr : open_module(module_of(function));
}

GompRuntime look_up(const void* code) {
  bool guessed = false;
  void* library = library_for(code, guessed);
  // The global scope goes first where it leads to the same runtime, so that other tools see calls.
  if (library == nullptr || find(library, "omp_get_level") == find(RTLD_NEXT, "omp_get_level")) {
    library = RTLD_NEXT;
  }
#define HPCDIAG_FIND(name) find(library, #name),
  return {HPCDIAG_GOMP_FUNCTIONS(HPCDIAG_FIND) guessed};
#undef HPCDIAG_FIND
}

// Takes no lock that dlopen holds while constructors run: those may start regions.
uint64_t module_key(const void* code) {
  const std::string_view name = library_name(code);
  return combine(hash_text(name), reinterpret_cast<uintptr_t>(code) - frame_of(code).address());
}

}  // namespace

const GompRuntime& runtime_for(const void* code) {
  static SpinLock lock;
  static HashMap<const GompRuntime*> runtimes;
  const InsideProbe inside;
  const uint64_t key = module_key(code);
  {
    const Locked locked(lock);
    if (const GompRuntime** known = runtimes.find(key)) return **known;
  }
  static GompRuntime uncached;
  const GompRuntime found = look_up(code);
  // With no runtime loaded yet, the next call looks again.
  auto* kept = found.GOMP_barrier == nullptr ? nullptr : create<GompRuntime>();
  if (kept == nullptr) return uncached = found;
  *kept = found;
  const Locked locked(lock);
  if (runtimes.find(key) == nullptr) runtimes.insert(key, kept);
  return *kept;
}

}  // namespace hpcdiag::probe::threads
