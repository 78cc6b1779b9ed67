#pragma once

#include <stdexcept>

namespace hpcdiag {

// Something the user named cannot be read or written. what() gives the cause, then the remedy.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace hpcdiag
