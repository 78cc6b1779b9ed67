#include "libprobe/base/blocked_call.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>
#include <span>

#include "libprobe/base/system.hpp"

namespace hpcdiag::probe {
namespace {

using format::ThreadState;

// Newer architectures lack the calls that have an "at" or a "p" form.
// clang-format off
constexpr long kOnDescriptor[] = {
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_fsync, SYS_fdatasync, SYS_close, SYS_fstat, SYS_ftruncate, SYS_fallocate, SYS_getdents64,
    SYS_sendfile, SYS_lseek};
constexpr long kFileLocks[] = {SYS_flock, SYS_fcntl};
constexpr long kOnPathInFolder[] = {
    SYS_openat, SYS_newfstatat, SYS_faccessat, SYS_mkdirat, SYS_unlinkat, SYS_statx};
constexpr long kOnPath[] = {
#if defined(__x86_64__)
    SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_mkdir, SYS_unlink, SYS_rename,
#endif
    SYS_statfs, SYS_truncate};
constexpr long kSleeps[] = {
#if defined(__x86_64__)
    SYS_pause,
#endif
    SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend, SYS_rt_sigtimedwait,
    SYS_restart_syscall};
constexpr long kPolls[] = {
#if defined(__x86_64__)
    SYS_poll,
#endif
    SYS_ppoll};
constexpr long kSelects[] = {
#if defined(__x86_64__)
    SYS_select,
#endif
    SYS_pselect6};
constexpr long kOnSockets[] = {
#if defined(__x86_64__)
    SYS_epoll_wait,
#endif
    SYS_epoll_pwait, SYS_accept, SYS_accept4, SYS_connect, SYS_recvfrom, SYS_recvmsg, SYS_sendto,
    SYS_sendmsg};
// clang-format on

bool is_one_of(long number, std::span<const long> numbers) {
  return std::ranges::find(numbers, number) != numbers.end();
}

uint64_t take_hex(std::string_view& text) {
  const std::string_view word = take_until(text, ' ');
  uint64_t value = 0;
  if (word.starts_with("0x")) std::from_chars(word.begin() + 2, word.end(), value, 16);
  return value;
}

}  // namespace

// The text is "running", or the call's number, its arguments if it is one, the stack pointer and
// the instruction.
std::optional<BlockedCall> BlockedCall::parse(std::string_view text) {
  BlockedCall call;
  std::string_view number = take_until(text, ' ');
  if (!number.starts_with('-')) {
    call.number = static_cast<long>(take_number(number));
    for (uint64_t& argument : call.arguments) argument = take_hex(text);
  }
  call.stack_pointer = take_hex(text);
  call.instruction = take_hex(text);
  return call.instruction != 0 ? std::optional(call) : std::nullopt;
}

ThreadState BlockedCall::state() const {
  if (number == SYS_futex) {
    // glibc's conditions, semaphores and joins wait with a bit set, and its mutexes without.
    const bool has_bit_set = (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    return has_bit_set ? ThreadState::kOnThread : ThreadState::kOnLock;
  }
  if (is_one_of(number, kFileLocks) || number == SYS_semtimedop) return ThreadState::kOnLock;
  if (descriptor() || path() != 0) return ThreadState::kOnFile;
  if (number == SYS_wait4 || number == SYS_waitid) return ThreadState::kOnChild;
  const bool polls = is_one_of(number, kPolls);
  if (polls || is_one_of(number, kSelects)) {
    return arguments[polls ? 1 : 0] == 0 ? ThreadState::kAsleep : ThreadState::kOnSocket;
  }
  if (is_one_of(number, kSleeps)) return ThreadState::kAsleep;
  return is_one_of(number, kOnSockets) ? ThreadState::kOnSocket : ThreadState::kOtherwise;
}

std::optional<int> BlockedCall::descriptor() const {
  if (!is_one_of(number, kOnDescriptor) && !is_one_of(number, kFileLocks)) return std::nullopt;
  return static_cast<int>(arguments[0]);
}

uintptr_t BlockedCall::path() const {
  if (is_one_of(number, kOnPathInFolder)) return arguments[1];
  return is_one_of(number, kOnPath) ? arguments[0] : 0;
}

}  // namespace hpcdiag::probe
