// Turns other tools' GPU traces into a capture.
#pragma once

#include <string>
#include <vector>

namespace hpcdiag {

// Writes into `folder`, which exists, and returns the number of processes. If it throws InputError,
// it leaves nothing there.
size_t import_traces(const std::vector<std::string>& paths, const std::string& folder);

}  // namespace hpcdiag
