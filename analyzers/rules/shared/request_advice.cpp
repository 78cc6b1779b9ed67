#include "analyzers/rules/shared/request_advice.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag {
namespace {

// The arguments of a call that opens and closes on this line, without blanks or a leading &.
std::vector<std::string> call_arguments(const std::string& line, const std::string& function) {
  const char* call = strcasestr(line.c_str(), function.c_str());
  const char* open = call != nullptr ? std::strchr(call, '(') : nullptr;
  if (open == nullptr) return {};
  std::vector<std::string> arguments(1);
  int depth = 0;
  for (const char letter : std::string_view(open + 1)) {
    if (letter == '=') return {};  // Fortran's keywords allow any order
    if (letter == '(' || letter == '[') ++depth;
    if ((letter == ')' || letter == ']') && --depth < 0) return arguments;
    if (letter == ',' && depth == 0) {
      arguments.emplace_back();
    } else if (!arguments.back().empty() || (letter != ' ' && letter != '&')) {
      arguments.back() += letter;
    }
  }
  return {};
}

// How many a line makes before its thread next waits for anything, on the rank with the most.
uint64_t made_in_a_row(const Tally& requests) {
  return requests.rises == 0 ? 1 : (requests.largest + requests.rises / 2) / requests.rises;
}

std::string waitall_advice(const Tally& requests, const std::string& variable, const char* use) {
  const std::string many = count_text(made_in_a_row(requests));
  if (requests.through_mpi4py()) {
    return fmt::format(
        "This line makes {} requests in a row. Keep them in a list, and pass that to "
        "MPI.Request.Waitall before their buffers are {}.",
        many, use);
  }
  const bool is_overwritten =
      !variable.empty() && variable.find_first_of("[(+") == std::string::npos;
  return fmt::format(
      "{} MPI_Waitall on them all before their buffers are {}.",
      is_overwritten
          ? fmt::format("{} is overwritten {} times in a row, so a Wait on it would complete only "
                        "the last. Keep an array of requests, and call",
                        variable, many)
          : fmt::format("This line makes {} requests in a row. Keep each, and call", many),
      use);
}

std::string wait_advice(const Tally& requests) {
  const std::string& function = *requests.functions.begin();
  const format::MpiFunction& traits = format::mpi_function(function);
  if (const std::string library = requests.library(); !library.empty()) {
    return fmt::format(
        "{} started them for this line: finish with that library's matching wait or end call.",
        library);
  }
  if (traits.action == format::Action::kStart) {
    return "MPI_Wait or MPI_Waitall after every start, the last one included.";
  }
  const char* use = (requests.flags & format::kReceives) != 0 ? "read" : "reused";
  const auto arguments = call_arguments(requests.blame.source_line, function);
  const std::string variable =
      arguments.size() > traits.makes.position ? arguments[traits.makes.position] : "";
  if (made_in_a_row(requests) > 1) return waitall_advice(requests, variable, use);
  if (requests.through_mpi4py()) {
    return fmt::format(
        "Keep the Request that this line makes, and Wait for it before its buffer is {}: dropping "
        "it does not complete it.",
        use);
  }
  // A send or a receive has one buffer, its first argument.
  if (!variable.empty() && (traits.dest == format::kAbsent) != (traits.source == format::kAbsent))
    return fmt::format("MPI_Wait on {} before {} is {}.", variable, arguments.front(), use);
  return fmt::format("Keep each request, and MPI_Wait on it before its buffer is {}.", use);
}

// The first line after `site` in its function that calls MPI_Barrier; 0 if there is none.
uint32_t barrier_after(const Location& site, const BarrierLines& barriers) {
  for (auto next = barriers.upper_bound(site); next != barriers.end(); ++next) {
    if (next->path != site.path) break;
    if (next->function == site.function) return next->line;
  }
  return 0;
}

}  // namespace

Repair completion_repair(const Tally& requests) {
  const std::string& function = *requests.functions.begin();
  if (!requests.candidates.empty() || (requests.flags & format::kHasCancelled) != 0 ||
      !format::mpi_function(function).is_nonblocking()) {
    return {};
  }
  if (made_in_a_row(requests) > 1) return {Repair::Kind::kWaitAll, function};
  // If some were completed, a Wait exists, and the fault is a path that goes past it.
  return requests.count == requests.created ? Repair{Repair::Kind::kWait, function} : Repair{};
}

std::string completion_advice(const Tally& requests, const BarrierLines& barriers) {
  if ((requests.flags & format::kHasCancelled) != 0) {
    return "MPI_Cancel does not release a request: follow it with MPI_Wait. Wait for those that "
           "are not cancelled, too.";
  }
  std::string advice = wait_advice(requests);
  if (const uint32_t line = barrier_after(requests.blame.site, barriers)) {
    advice += fmt::format(
        " The MPI_Barrier on line {} does not complete it; add the Wait before removing the "
        "barrier.",
        line);
  }
  return advice;
}

}  // namespace hpcdiag
