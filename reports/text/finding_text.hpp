// Findings in the shape of a compiler's diagnostics.
#pragma once

#include "analyzers/model/causes.hpp"
#include "reports/text/text_writer.hpp"

namespace hpcdiag::reports {

// Where there are many notes, whether each still gets its line or only the first few of a rule do.
enum class Notes { kListAll, kListFirstFew };

void write_causes(const Report& report, const std::vector<Cause>& causes, Notes notes,
                  TextWriter& out);

// Why the job failed, if it did; and its other findings, of which only errors are in full.
void write_failure(const Report& report, TextWriter& out);
void write_beside_failure(const Report& report, TextWriter& out);

Style severity_style(Severity severity);

}  // namespace hpcdiag::reports
