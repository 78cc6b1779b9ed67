// Reading a capture's processes into the states of all rules and summaries.
#pragma once

#include "analyzers/engine/analyze.hpp"
#include "analyzers/engine/completeness.hpp"
#include "analyzers/engine/registry.hpp"

namespace hpcdiag {

// Every analysis's state over some of the processes.
struct Pass {
  Pass();
  void visit(const Process& process, const ImagePlace& place, Symbols& symbols);
  void merge(const Pass& other);
  void carry(Wire& wire);

  Completeness completeness;
  std::vector<std::unique_ptr<Summary>> summaries;
  std::vector<std::unique_ptr<Rule>> rules;
};

// A plain process uses no MPI, OpenMP or CUDA.
Pass visit_images(std::span<const ImagePlace> images, bool with_plain, size_t threads,
                  Symbols& symbols, const Progress& progress);

// The same, with a share for each peer in the place of each thread.
Pass visit_with_helpers(const std::string& folder, std::span<const ImagePlace> images,
                        bool with_plain, Peers& helpers, Symbols& symbols,
                        const Progress& progress);

}  // namespace hpcdiag
