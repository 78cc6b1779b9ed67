#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <string>

namespace hpcdiag::cli {

// Runs child processes with this process's terminal, process group
// and signal settings. They get each signal that is meant for them once. From its construction
// until the process exits, those signals do not end this process.
class Supervisor {
 public:
  struct Ending {
    int status = 0;       // as a shell gives it
    int signal = 0;       // that killed the child, or asked it to stop; or 0
    int start_error = 0;  // the errno that kept a job from starting, or 0
    bool ended_by_watch = false;
  };

  Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  // `execute` replaces the child with the job, or returns an errno. `watch`, if set, runs in
  // another child; if it returns, the job is ended with all its processes.
  Ending run_job(const std::function<int()>& execute, const std::function<void()>& watch = {});

  // `work` returns the child's exit status.
  Ending run(const std::function<int()>& work);

  // True once a SIGINT has come, as from Ctrl-C, unless this process was started to ignore it.
  bool interrupted() const;

  // The name of the command that last sent a signal to stop; empty if that is not known.
  const std::string& stop_sender() const { return stop_sender_; }

 private:
  void start_witness();
  bool reached_whole_group(int signal) const;
  pid_t start(const std::function<int()>& work) const;
  Ending wait_for(pid_t child, pid_t watcher = -1);

  sigset_t handled_{};
  sigset_t original_mask_{};
  sighandler_t original_child_action_ = SIG_DFL;
  pid_t witness_ = -1;
  int witness_socket_ = -1;
  std::string stop_sender_;
  bool took_sigint_ = false;
};

}  // namespace hpcdiag::cli
