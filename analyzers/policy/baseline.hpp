// The findings that a project has accepted for now, so that its gate fails only on new ones.
#pragma once

#include <map>

#include "analyzers/model/report.hpp"

namespace hpcdiag {

class Baseline {
 public:
  // Both throw InputError.
  static Baseline read(const std::string& path);
  void write(const std::string& path) const;

  void add(const Report& report);
  // A finding that has grown more severe is new.
  bool accepts(const Finding& finding) const;
  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    Severity severity = Severity::kNote;
    // For whoever reviews the file.
    std::string rule;
    std::string file;
    std::string function;
  };

  std::map<std::string, Entry> entries_;  // by fingerprint
};

}  // namespace hpcdiag
