// What each of MPI's error classes means to the user.
#pragma once

#include "analyzers/studies/misuse/errors.hpp"

namespace hpcdiag::misuse {

struct ErrorWords {
  std::string reason;  // "its tag is invalid"; empty if the class says nothing
  std::string fix;
};

ErrorWords words_for_error(const Error& error);

// "count 100, dest rank 1, tag 7, on MPI_COMM_WORLD"; empty if the call was not logged.
std::string logged_arguments(const Error& error);

}  // namespace hpcdiag::misuse
