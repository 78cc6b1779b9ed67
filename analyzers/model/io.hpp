// The job's file I/O outside MPI. Times and bytes are summed over ranks.
#pragma once

#include "analyzers/model/finding.hpp"

namespace hpcdiag {

struct IoTotals {
  uint64_t calls = 0;
  uint64_t read_bytes = 0;
  uint64_t written_bytes = 0;
  double seconds = 0;
  double formatting_seconds = 0;  // an estimate, and no part of `seconds`
  RankSet ranks;
};

struct IoFile {
  std::string path;  // with * for the numbers in which several files differ; empty if unlisted
  IoTotals totals;
};

struct IoSite {
  Location site;
  std::string operation;
  std::string path;
  IoTotals totals;
};

struct IoSummary {
  double rank_seconds = 0;  // the lives of the processes
  IoTotals totals;
  std::vector<IoFile> files;  // longest first
  std::vector<IoSite> sites;  // likewise
  uint64_t files_left_out = 0;
  uint64_t sites_left_out = 0;
};

}  // namespace hpcdiag
