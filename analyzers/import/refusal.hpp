#pragma once

#include <string>
#include <string_view>

#include "analyzers/model/input_error.hpp"

namespace hpcdiag::import {

[[noreturn]] inline void refuse(std::string_view path, std::string_view cause,
                                std::string_view remedy) {
  throw InputError(std::string("cannot import ")
                       .append(path)
                       .append(": ")
                       .append(cause)
                       .append(". ")
                       .append(remedy));
}

}  // namespace hpcdiag::import
