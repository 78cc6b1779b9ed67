// Stores the errors that MPI raises: see format/mpi_errors.hpp.
#pragma once

#include <span>
#include <string_view>

#include "libprobe/collectors/mpi/checks/checked_call.hpp"
#include "libprobe/format/mpi_errors.hpp"

namespace hpcdiag::probe::mpi {

struct RaisedError {
  int code;  // 0 if MPI gave none
  bool is_fatal;
  std::string_view function = {};
  std::string_view message = {};
  uint32_t site = format::kNoIndex;
  const format::MpiLogRecord* logged = nullptr;
  std::span<const format::MpiFailedReceiveRecord> receives = {};
};

// Whether the error is, or may hide, MPI_ERR_TRUNCATE.
bool may_be_truncation(int code);

// True if the error is like an earlier one, and so needs no more than this count.
bool count_known_error(const RaisedError& error);
void record_error(const RaisedError& error);

// Before each checked call.
void record_sent_type(const CheckedCall& call);

}  // namespace hpcdiag::probe::mpi
