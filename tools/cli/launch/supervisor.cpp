// A signal does not say whether it was sent to this process alone, and must be forwarded, or to the
// whole group (Ctrl-C, killpg, a scheduler), so that the job has it already. It matters: mpirun
// takes a second SIGINT as an order to quit without cleaning up. So an idle child, the witness,
// stays in the group. A signal that the witness received too was sent to the whole group.
#include "tools/cli/launch/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "tools/cli/launch/process_tree.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/output.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

constexpr std::array kForwardedSignals = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                          SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

// Schedulers signal a job's processes one after another.
constexpr long kWitnessWaitNs = 100'000'000;

Error cannot_start(int error) {
  return Error("cannot start a process: " + error_text(error) + ". Check the limits in ulimit -a",
               kExitCannotExecute);
}

// A blocked signal is delivered even if it is ignored, as under nohup.
bool asks_to_stop(int signal) {
  struct sigaction action {};
  return (signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM) &&
         sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN;
}

bool take_signal(int signal, long wait_ns) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  const timespec wait{0, wait_ns};
  return sigtimedwait(&set, nullptr, &wait) == signal;
}

// A signal sent to hpcdiag by name must not reach the witness, or it would never be forwarded.
void rename_process(const char* name) {
  prctl(PR_SET_NAME, name);
  const size_t length = read_small_file("/proc/self/cmdline").size();
  if (length > 0) std::strncpy(program_invocation_name, name, length - 1);
}

[[noreturn]] void be_witness(int socket) {
  rename_process("signal-witness");
  int signal = 0;
  while (recv(socket, &signal, sizeof signal, 0) == sizeof signal) {
    const bool received = take_signal(signal, kWitnessWaitNs);
    send(socket, &received, sizeof received, MSG_NOSIGNAL);
  }
  _exit(0);
}

// Starts the child that watches for hangs. It blocks the forwarded signals, so that it survives any
// that the job survives. Returns -1 if there is none: the job then runs unwatched.
pid_t start_watcher(const std::function<void()>& watch) {
  if (!watch) return -1;
  const pid_t parent = getpid();
  const pid_t watcher = fork();
  if (watcher < 0) say("the job is not watched for hangs: " + error_text(errno));
  if (watcher != 0) return watcher;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  [&watch]() noexcept { watch(); }();
  _exit(0);
}

}  // namespace

Supervisor::Supervisor() : original_child_action_(std::signal(SIGCHLD, SIG_DFL)) {
  sigemptyset(&handled_);
  sigaddset(&handled_, SIGCHLD);
  for (const int signal : kForwardedSignals) sigaddset(&handled_, signal);
  sigset_t blocked = handled_;
  sigaddset(&blocked, SIGPIPE);  // a closed stderr must not cost the job its exit status
  sigaddset(&blocked, SIGXFSZ);  // nor must a limit on file sizes
  sigprocmask(SIG_BLOCK, &blocked, &original_mask_);
  start_witness();
}

Supervisor::~Supervisor() {
  close(witness_socket_);
  kill(witness_, SIGKILL);
  waitpid(witness_, nullptr, 0);
}

void Supervisor::start_witness() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw cannot_start(errno);
  }
  witness_ = fork();
  if (witness_ < 0) throw cannot_start(errno);
  if (witness_ == 0) {
    close(sockets[0]);
    be_witness(sockets[1]);
  }
  close(sockets[1]);
  witness_socket_ = sockets[0];
}

bool Supervisor::reached_whole_group(int signal) const {
  bool received = false;
  return send(witness_socket_, &signal, sizeof signal, MSG_NOSIGNAL) == sizeof signal &&
         recv(witness_socket_, &received, sizeof received, 0) == sizeof received && received;
}

pid_t Supervisor::start(const std::function<int()>& work) const {
  // A signal that came before the child existed must be forwarded, so the witness forgets it.
  sigset_t early;
  sigpending(&early);
  for (const int signal : kForwardedSignals) {
    if (sigismember(&early, signal) == 1) reached_whole_group(signal);
  }
  const pid_t child = fork();
  if (child < 0) throw cannot_start(errno);
  if (child > 0) return child;

  // SIGKILL cannot be forwarded. SIGTERM lets a launcher take its ranks down with it.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  std::signal(SIGCHLD, original_child_action_);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
  // An exception must not unwind into the parent's code.
  _exit([&work]() noexcept { return work(); }());
}

Supervisor::Ending Supervisor::wait_for(pid_t child, pid_t watcher) {
  int status = 0;
  int interruption = 0;
  const auto note = [&](int signal) {
    if (asks_to_stop(signal)) interruption = signal;
    took_sigint_ = took_sigint_ || interruption == SIGINT;
  };
  bool ended_by_watch = false;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (int verdict = 0; watcher > 0 && waitpid(watcher, &verdict, WNOHANG) == watcher) {
      watcher = -1;
      ended_by_watch = verdict == 0;
      if (ended_by_watch) end_process_tree(child);
      if (!ended_by_watch) say("the watch for hangs was killed, and the job goes on without it");
      continue;
    }
    siginfo_t info{};
    const int signal = sigwaitinfo(&handled_, &info);
    if (signal < 0 || signal == SIGCHLD) continue;
    if (asks_to_stop(signal) && info.si_code == SI_USER) {
      stop_sender_ = read_small_file("/proc/" + std::to_string(info.si_pid) + "/comm");
      stop_sender_.resize(std::min(stop_sender_.find('\n'), stop_sender_.size()));
    }
    note(signal);
    const bool whole_group = reached_whole_group(signal);
    if (whole_group) take_signal(signal, 0);  // `timeout` signals its child, and then the group
    if (!whole_group || getpgid(child) != getpgrp()) kill(child, signal);
  }
  if (watcher > 0) {
    kill(watcher, SIGKILL);
    waitpid(watcher, nullptr, 0);
  }
  // What is still pending came too late for this child, and is not meant for the next.
  for (const int signal : kForwardedSignals) {
    if (!take_signal(signal, 0)) continue;
    note(signal);
    reached_whole_group(signal);
  }
  if (ended_by_watch) return {.signal = SIGTERM, .ended_by_watch = true};
  if (WIFEXITED(status)) return {.status = WEXITSTATUS(status), .signal = interruption};
  return {.status = kExitSignalBase + WTERMSIG(status), .signal = WTERMSIG(status)};
}

bool Supervisor::interrupted() const {
  sigset_t pending;
  sigpending(&pending);
  return took_sigint_ || (sigismember(&pending, SIGINT) == 1 && asks_to_stop(SIGINT));
}

Supervisor::Ending Supervisor::run(const std::function<int()>& work) {
  return wait_for(start(work));
}

Supervisor::Ending Supervisor::run_job(const std::function<int()>& execute,
                                       const std::function<void()>& watch) {
  std::array<int, 2> errors{};
  if (pipe2(errors.data(), O_CLOEXEC | O_NONBLOCK) != 0) throw cannot_start(errno);
  const pid_t child = start([&] {
    const int error = execute();
    return write(errors[1], &error, sizeof error) < 0 ? kExitCannotExecute : kExitNotFound;
  });
  Ending ending = wait_for(child, start_watcher(watch));
  if (read(errors[0], &ending.start_error, sizeof ending.start_error) < 0) ending.start_error = 0;
  close(errors[0]);
  close(errors[1]);
  return ending;
}

}  // namespace hpcdiag::cli
