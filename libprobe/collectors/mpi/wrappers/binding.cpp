#include "libprobe/collectors/mpi/wrappers/binding.hpp"

#include <unistd.h>

#include <algorithm>

#include "libprobe/base/hash_map.hpp"
#include "libprobe/collectors/mpi/abi/definitions.hpp"
#include "libprobe/collectors/mpi/calls/library.hpp"
#include "libprobe/collectors/mpi/wrappers/unbuffered.hpp"
#include "libprobe/loader/lookup_scope.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/loader/weak_references.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/stacks/unwind.hpp"

namespace hpcdiag::probe::mpi {
namespace {

bool is_mpi_itself(const Library& library) {
  constexpr auto kOpenMpiParts =
      std::to_array<std::string_view>({"mca_", "libmca_", "libompi", "libopen-"});
  return library.defines(kRealMpiSymbol) ||
         std::any_of(kOpenMpiParts.begin(), kOpenMpiParts.end(),
                     [&](std::string_view prefix) { return library.has_name(prefix); });
}

bool is_fortran_library(const LoadedElf& module) {
  return module.name().starts_with("libmpi") && module.definition(kRealMpiSymbol) == nullptr &&
         (module.definition("mpi_init_") != nullptr ||
          module.definition("mpi_init_f08_") != nullptr);
}

void list_fortran_libraries(std::span<AddressRange> ranges) {
  any_module([&ranges](const LoadedElf& module) {
    if (!is_fortran_library(module)) return false;
    ranges[0] = {module.start(), module.end()};
    ranges = ranges.subspan(1);
    return ranges.empty();
  });
}

// MPI_INITIALIZED may be called at any time, and sets all of `error` to 0 only if an INTEGER has 8
// bytes.
bool has_8_byte_integers(const Library& library) {
  using Initialized = void (*)(int64_t*, int64_t*);
  const auto initialized = reinterpret_cast<Initialized>(library.find("mpi_initialized_"));
  const InsideProbe inside;
  int64_t flag = 0;
  int64_t error = -1;
  if (initialized != nullptr) initialized(&flag, &error);
  return error == 0;
}

Route route_of_own_profiling_call(const MpiFunction& spec, const Definition& definition) {
  // MPI frees references of its own to the job's groups and datatypes, under the job's handles.
  const bool frees_unshared = spec.frees && spec.frees.kind != ObjectKind::kGroup &&
                              spec.frees.kind != ObjectKind::kDatatype;
  return frees_unshared || !definition.imported ? Route::kFromMpiOrCallback : Route::kPassOn;
}

// For a call that reaches the recorded MPI.
Route route_of(const Entry& entry, const void* caller, const Definition& definition) {
  // A tail call, by a tool or by a callback that the probe has wrapped.
  if (entry.profiling && is_probe_code(caller)) return Route::kFromMpiOrCallback;
  if (entry.profiling && is_mpi_itself(Library(caller)))
    return route_of_own_profiling_call(*entry.spec, definition);
  if (entry.fortran()) {
    const Library to(definition.function);
    if (has_8_byte_integers(to))
      return to.has_name("libmpi_ilp64") ? Route::kRecordIlp64 : Route::kPassOn;
  }
  return module_matches(caller, is_fortran_library) ? Route::kFromFortran : Route::kRecord;
}

// Code that a JIT compiler made is in no module, so its page stands for one.
AddressRange module_range(const void* address) {
  const uintptr_t page = reinterpret_cast<uintptr_t>(address) / getpagesize() * getpagesize();
  AddressRange range{page, page + getpagesize()};
  module_matches(address, [&range](const LoadedElf& module) {
    range = {module.start(), module.end()};
    return true;
  });
  return range;
}

uint64_t hash_of_modules(const void* caller, const void* function) {
  uint64_t hash = 0;
  for (const void* address : {caller, function}) {
    module_matches(address, [&hash](const LoadedElf& module) {
      hash = combine(combine(hash, hash_text(module.path())), module.start() + module.end());
      return true;
    });
  }
  return hash;
}

void resolve(const Entry& entry, const void* caller, Binding& binding) {
  const Definition definition = find_definition(entry.symbol, caller);
  binding.function = definition.function;
  if (definition.settled) binding.loaded = 0;
  const void* mpi = mpi_behind(definition.function, entry.symbol);
  if (mpi == nullptr) return;
  binding.route = route_of(entry, caller, definition);
  if (binding.route == Route::kPassOn || binding.route == Route::kFromMpiOrCallback) return;
  if (!register_library(mpi)) {
    binding.route = Route::kToSecondMpi;
    return;
  }
  if (binding.route == Route::kFromFortran) list_fortran_libraries(binding.fortran_libraries);
  Library(binding.function).keep_loaded();  // cached calls do not check for unloading
  if (entry.synchronous_symbol == nullptr || !recording() || !sends_synchronously(caller)) return;
  if (void* synchronous = LookupScope(binding.function).find(entry.synchronous_symbol))
    binding.function = synchronous;
}

void set_once(void*& slot, void* function) {
  void* expected = nullptr;
  __atomic_compare_exchange_n(&slot, &expected, function, false, __ATOMIC_RELEASE,
                              __ATOMIC_RELAXED);
}

const Binding& store(NextDefinitions& next, const Binding& binding) {
  if (binding.route == Route::kFromFortran) set_once(next.from_fortran, binding.function);
  for (Binding* known = observe(next.bindings); known != nullptr; known = known->older) {
    if (known->callers.start != binding.callers.start || known->modules != binding.modules ||
        known->function != binding.function || known->route != binding.route) {
      continue;
    }
    publish(known->loaded, binding.loaded);
    publish(known->unloaded, binding.unloaded);
    return *known;
  }
  auto* added = create<Binding>();
  if (added == nullptr) return binding;
  *added = binding;
  added->older = observe(next.bindings);
  while (!__atomic_compare_exchange_n(&next.bindings, &added->older, added, true, __ATOMIC_RELEASE,
                                      __ATOMIC_ACQUIRE)) {
  }
  return *added;
}

}  // namespace

const Binding* known_binding(const Entry& entry, const void* caller) {
  const uint64_t unloaded = libraries_unloaded.load(std::memory_order_relaxed);
  for (const Binding* known = observe(entry.next->bindings); known != nullptr;
       known = known->older) {
    if (!known->callers.contains(caller) || observe(known->unloaded) != unloaded) continue;
    const uint64_t loaded = observe(known->loaded);
    if (loaded == 0 || loaded == loads_and_lookups()) [[likely]]
      return known;
  }
  return nullptr;
}

const Binding& bind(const Entry& entry, const void* caller, Binding& spare) {
  spare.unloaded = libraries_unloaded;
  // The loader binds a reference once, so its answer stands while both modules stay.
  for (Binding* known = observe(entry.next->bindings); known != nullptr; known = known->older) {
    if (known->callers.contains(caller) && observe(known->loaded) == 0 &&
        known->modules == hash_of_modules(caller, known->function)) {
      publish(known->unloaded, spare.unloaded);
      return *known;
    }
  }
  clear_false_weak_references();
  spare.loaded = loads_and_lookups();
  spare.callers = module_range(caller);
  resolve(entry, caller, spare);
  spare.modules = hash_of_modules(caller, spare.function);
  return spare.function == nullptr ? spare : store(*entry.next, spare);
}

const void* caller_of_fortran_library(const Binding& binding) {
  const auto is_outside = [&binding](const void* address) {
    return std::ranges::none_of(binding.fortran_libraries, [address](const AddressRange& range) {
      return range.contains(address);
    });
  };
  std::array<void*, 6> buffer{};
  const std::span<void*> addresses = unwind(buffer).addresses;
  const auto found = std::ranges::find_if(addresses, is_outside);
  return found == addresses.end() ? nullptr : *found;
}

}  // namespace hpcdiag::probe::mpi
