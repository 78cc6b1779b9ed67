#pragma once

#include <string>

namespace hpcdiag::cli {

// The absolute path of a file in hpcdiag's library folder, with nothing in it that LD_PRELOAD, a
// search path or a remote shell would split or expand. Throws if the file is not there.
std::string installed_file(const std::string& name);

}  // namespace hpcdiag::cli
