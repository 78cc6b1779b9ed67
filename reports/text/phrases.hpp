// Pieces of text that all formats share.
#pragma once

#include "analyzers/model/report.hpp"

namespace hpcdiag::reports {

std::string run_figures(const RunSummary& run,
                        const Steps& steps = {});  // "2 ranks on 1 host, 3.4 s, exit status 0"
std::string tidy_source(std::string line);         // without its indentation

// The cost in words, with the range of the saving if it has one.
std::string cost_text(const Cost& cost);

// Empty where it is the same as the fix.
std::string_view distinct_workaround(const Finding& finding);

inline constexpr const char* kOnlyRecords = "This cures nothing: it only gathers more evidence.";

// "push.c:31 in main: rank 0's MPI_Send"
std::string related_text(const RelatedPlace& place);

}  // namespace hpcdiag::reports
