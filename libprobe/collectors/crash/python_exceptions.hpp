#pragma once

#include "libprobe/format/ending.hpp"

namespace hpcdiag::probe::crash {

// The thread is about to end the process by MPI_Abort or _exit. If a script does so in an `except`
// block or in threading.excepthook, this records the ending with that exception.
void record_handled_exception(format::EndingKind kind, int code);

}  // namespace hpcdiag::probe::crash
