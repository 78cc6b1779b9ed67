// The earliest event of each kind that can end a launch.
#pragma once

#include "analyzers/model/clocks.hpp"
#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag::ending {

inline constexpr double kUnknownClockErrorS = 1;

// What happened first on one clock, or over all of them.
template <class T>
struct Earliest {
  double at_s = 0;
  int rank = 0;
  double error_s = 0;
  std::string clock;
  std::optional<T> what;

  bool is_beaten_by(double time_s, int other) const {
    return !what || std::pair(time_s, other) < std::pair(at_s, rank);
  }
  void merge(const Earliest& other) {
    if (other.what && is_beaten_by(other.at_s, other.rank)) *this = other;
  }
  template <class U>
  bool is_surely_before(const Earliest<U>& other, double margin_s = 0) const {
    const double doubt_s = clock == other.clock ? 0 : error_s + other.error_s;
    return what && (!other.what || at_s + doubt_s + margin_s < other.at_s);
  }
};

struct Signalled {
  int signal = 0;
  std::string sender;
};

struct Events {
  Earliest<Failure> failure;         // outside MPI, or by MPI_Abort
  Earliest<Failure> failure_in_mpi;  // which may come of a lost peer
  Earliest<Signalled> fatal_stop;
  Earliest<Signalled> handled_stop;
  Earliest<Failure> silent;  // by when it was last seen
  Earliest<int> late_exit;   // with this failing status, and with MPI closed
  Earliest<bool> uncopied;   // unfinished in an earlier copy from its node
  double last_seen_s = 0;
  bool saw_cleanup = false;  // a rank was still there to be signalled

  void merge(const Events& other) {
    failure.merge(other.failure);
    failure_in_mpi.merge(other.failure_in_mpi);
    fatal_stop.merge(other.fatal_stop);
    handled_stop.merge(other.handled_stop);
    silent.merge(other.silent);
    late_exit.merge(other.late_exit);
    uncopied.merge(other.uncopied);
    saw_cleanup |= other.saw_cleanup;
    last_seen_s = std::max(last_seen_s, other.last_seen_s);
  }

  void move_to(const std::string& clock, const ClockOffset& offset) {
    const double shift_s = static_cast<double>(offset.offset_ns) * 1e-9;
    const auto move = [&](auto&... events) {
      ((events.at_s += shift_s, events.clock = clock,
        events.error_s = offset.error_s.value_or(kUnknownClockErrorS)),
       ...);
    };
    move(failure, failure_in_mpi, fatal_stop, handled_stop, silent, late_exit, uncopied);
    last_seen_s += shift_s;
  }
};

}  // namespace hpcdiag::ending
