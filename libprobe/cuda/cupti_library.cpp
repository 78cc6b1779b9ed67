#include "libprobe/cuda/cupti_library.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "libprobe/format/gpu_settings.hpp"

namespace hpcdiag::probe::cuda {

Cupti cupti{};

namespace {

constexpr uint32_t kOldestVersion = 18;  // CUDA 12.0 gives 18 or 19
constexpr auto kFileNames = std::to_array({"libcupti.so.13", "libcupti.so.12"});

Reason failure{};

// Records carry no version, and one with an unknown layout could crash the job. From CUDA 13 on,
// the version's last two digits count fixes.
bool has_known_records(uint32_t version) {
  constexpr uint32_t kNewest =
      CUPTI_API_VERSION < 100 ? CUPTI_API_VERSION : CUPTI_API_VERSION / 100 * 100 + 99;
  return version >= kOldestVersion && version <= kNewest;
}

bool take(const char* path, int flags = 0) {
  void* library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | flags);
  if (library == nullptr) return false;
  Cupti found{};
  bool whole = true;
#define HPCDIAG_FIND(name)                                                            \
  found.name = reinterpret_cast<decltype(found.name)>(dlsym(library, "cupti" #name)); \
  whole = whole && found.name != nullptr;
  HPCDIAG_CUPTI_FUNCTIONS(HPCDIAG_FIND)
  if (found.GetVersion != nullptr) found.GetVersion(&found.version);
  if (whole && has_known_records(found.version)) {
    found.library = library;
    cupti = found;
    return true;
  }
  std::snprintf(failure.data(), failure.size(),
                "%.200s has CUPTI version %u, and this hpcdiag reads versions %u to %u; build "
                "hpcdiag with the job's CUDA toolkit",
                path, found.version, kOldestVersion, CUPTI_API_VERSION);
  return false;
}

// The job's own copy comes first: it suits the driver, and two copies would not know of each other.
bool take_any() {
  const char* chosen = std::getenv(format::kCuptiVariable);
  if (chosen != nullptr && *chosen != '\0') return take(chosen);
  for (const char* name : kFileNames) {
    if (take(name, RTLD_NOLOAD)) return true;
  }
  return take(HPCDIAG_BUILT_CUPTI) || take(kFileNames[0]) || take(kFileNames[1]);
}

void load() {
  if (!take_any() && failure[0] == '\0') {
    std::snprintf(failure.data(), failure.size(),
                  "CUPTI could not be loaded; set %s to the libcupti.so of the job's CUDA toolkit",
                  format::kCuptiVariable);
  }
  dlerror();  // or the job would take the error for its own
}

}  // namespace

const char* load_cupti() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return cupti.library == nullptr ? failure.data() : nullptr;
}

const char* result_name(CUptiResult result) {
  const char* name = nullptr;
  cupti.GetResultString(result, &name);
  return name == nullptr ? "an unknown error" : name;
}

}  // namespace hpcdiag::probe::cuda
