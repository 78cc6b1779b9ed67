// PAPI's derived events, as weights of their native events.
#pragma once

#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace hpcdiag::host {

// `postfix` is like "N0|N1|2|*|+|". NaN if it is not well formed.
inline double evaluate(std::string_view postfix, const std::vector<double>& natives) {
  std::vector<double> stack;
  for (size_t end = 0; (end = postfix.find('|')) != postfix.npos; postfix.remove_prefix(end + 1)) {
    const std::string word(postfix.substr(0, end));
    if (word[0] == 'N') {
      const size_t index = std::strtoul(&word[1], nullptr, 10);
      stack.push_back(index < natives.size() ? natives[index] : NAN);
    } else if (word[0] >= '0' && word[0] <= '9') {
      stack.push_back(std::strtod(word.c_str(), nullptr));
    } else if (stack.size() >= 2 && word.find_first_of("+-*/") == 0) {
      const double right = stack.back();
      stack.pop_back();
      double& left = stack.back();
      if (word == "+") left += right;
      if (word == "-") left -= right;
      if (word == "*") left *= right;
      if (word == "/") left /= right;
    } else {
      return NAN;
    }
  }
  return stack.size() == 1 ? stack[0] : NAN;
}

// Empty for an event that is no weighted sum, such as a rate.
inline std::vector<double> weights_of(std::string_view derived, std::string_view postfix,
                                      size_t natives) {
  std::vector<double> weights(natives, derived == "DERIVED_SUB" ? -1 : 1);
  if (natives == 0) return weights;
  weights[0] = 1;
  if (derived == "NOT_DERIVED" || derived == "DERIVED_CMPD") return {1};
  if (derived == "DERIVED_ADD" || derived == "DERIVED_SUB") return weights;
  if (derived != "DERIVED_POSTFIX" && derived != "DERIVED_INFIX") return {};
  double sum = 0;
  for (size_t index = 0; index < natives; ++index) {
    std::vector<double> unit(natives);
    unit[index] = 1;
    sum += weights[index] = evaluate(postfix, unit);
  }
  const bool linear = std::abs(evaluate(postfix, std::vector<double>(natives, 2)) - 2 * sum) < 1e-9;
  return linear ? weights : std::vector<double>();
}

}  // namespace hpcdiag::host
