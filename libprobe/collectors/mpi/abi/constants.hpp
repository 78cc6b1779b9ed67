// The values of MPI's constants that only the checks of arguments need.
#pragma once

#include "libprobe/collectors/mpi/abi/abi.hpp"

namespace hpcdiag::probe::mpi {

struct Constants {
  static constexpr int kUndefined = -32766;
  static constexpr int kSeekSet = 600;  // MPI_SEEK_CUR and MPI_SEEK_END are 2 and 4 more
  enum FileMode {
    kCreate = 1,
    kRead = 2,
    kWrite = 4,
    kBoth = 8,
    kExclusive = 64,
    kSequential = 256
  };
  enum ThreadLevel { kSingle, kFunneled, kSerialized, kMultiple };

  int root;
  int tag_ub_key;
  int bsend_overhead;
  int lock_exclusive;  // MPI_LOCK_SHARED is the next
  int order_c;         // MPI_ORDER_FORTRAN is the next
  int no_check;
  int no_store;
  int no_put;
  int no_precede;
  int no_succeed;
};

inline const Constants& constants() {
  static constexpr Constants kOpenMpi{-4, 0, 128, 1, 0, 1, 8, 4, 2, 16};
  static constexpr Constants kMpich{-3, 0x64400001, 96, 234, 56, 1024, 2048, 4096, 8192, 16384};
  return abi.name == format::MpiAbi::kMpich ? kMpich : kOpenMpi;
}

}  // namespace hpcdiag::probe::mpi
