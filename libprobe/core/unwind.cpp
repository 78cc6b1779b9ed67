#include "libprobe/core/unwind.hpp"

#include <unwind.h>

#include "libprobe/core/modules.hpp"
#include "libprobe/core/system.hpp"

namespace hpcdiag::probe {

// A private copy of libgcc's unwinder: it makes no system call, and unlike libunwind it does not
// put a second exception runtime into the job.
std::span<void*> unwind(std::span<void*> buffer) {
  const InsideProbe inside;
  std::span<void*> unused = buffer;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& room = *static_cast<std::span<void*>*>(state);
        auto* address = reinterpret_cast<void*>(_Unwind_GetIP(context));
        if (address == nullptr || room.empty()) return _URC_END_OF_STACK;
        if (!is_probe_code(address)) {
          room[0] = address;
          room = room.subspan(1);
        }
        return _URC_NO_REASON;
      },
      &unused);
  return buffer.first(buffer.size() - unused.size());
}

}  // namespace hpcdiag::probe
