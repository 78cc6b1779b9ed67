// What more can be said of a failure, from the dying process's own state.
#pragma once

#include "libprobe/collectors/crash/ending.hpp"

namespace hpcdiag::probe::crash {

void describe_mapping(uintptr_t address, Ending& ending);
void describe_instruction(uintptr_t address, Ending& ending);

// False if glibc has printed no message for its abort.
bool describe_libc_message(Ending& ending);

// The C++ exception that the thread is handling, or that std::terminate was called for.
void describe_exception(Ending& ending);

}  // namespace hpcdiag::probe::crash
