// One function for each kind of Repair. Each gives an empty Patch for code that it cannot follow.
#pragma once

#include "analyzers/edits/editor.hpp"

namespace hpcdiag::edits {

Patch complete_requests(const SourceFile& file, const SourceCall& call, const Repair& repair);
Patch release_handle(const SourceFile& file, const SourceCall& call, const Repair& repair);
Patch finalize_at_exits(const SourceFile& file, const SourceCall& init, const Repair& repair);
Patch join_in_sendrecv(const SourceFile& file, const SourceCall& call, const Repair& repair);
Patch remove_call(const SourceFile& file, const SourceCall& call);

}  // namespace hpcdiag::edits
