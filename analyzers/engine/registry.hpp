// The tables that the build generates from the names of the rule and summary files.
#pragma once

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/summary.hpp"

namespace hpcdiag {

struct RegisteredRule {
  std::string_view name;
  std::string_view family;
  std::string_view page;
  RuleDefinition definition;
};

const std::vector<RegisteredRule>& registered_rules();
const std::vector<Summary::Maker>& registered_summaries();

}  // namespace hpcdiag
