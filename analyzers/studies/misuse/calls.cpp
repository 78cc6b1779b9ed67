#include "analyzers/studies/misuse/calls.hpp"

#include <fmt/format.h>

#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/symbols/ownership.hpp"

namespace hpcdiag::misuse {
namespace {

// A binding passes on the arguments that the user wrote, whereas a library chooses its own.
constexpr auto kBindingFiles =
    std::to_array<std::string_view>({"/mpi4py/", "libffi", "libmpi_", "libmpicxx", "libmpichcxx",
                                     "libmpifort", "libmpichfort", "libboost_mpi"});
constexpr auto kBindingFunctions = std::to_array<std::string_view>({"MPI::", "boost::", "std::"});

bool is_library_code(const Process& process, Symbols& symbols, format::Frame caller) {
  const auto* module = process.record<format::ModuleRecord>(caller.module());
  if (module == nullptr) return false;
  const std::string_view path = process.text(module->path);
  if (contains_any(path, kBindingFiles)) return false;
  const Blame& alone = symbols.blame_caller(process, caller);
  SourceFrame frame;
  if (!alone.stack.empty() && !starts_with_any(alone.stack.front().function, kBindingFunctions))
    frame.function = alone.stack.front().function;
  return owner_of(path, frame) != Owner::kUser;
}

std::string run_text(const format::TypeRun& run, uint64_t count) {
  return fmt::format("{} {}", count_text(count), format::named_type(run.type).name);
}

}  // namespace

Call call_at(const Process& process, Symbols& symbols, uint32_t site, uint32_t stack) {
  const auto* record = process.record<format::MpiSiteRecord>(site);
  if (record == nullptr)
    return stack == format::kNoIndex ? Call{} : Call{"", symbols.blame(process, stack, {})};
  return {std::string(process.text(record->function)),
          symbols.blame(process, stack != format::kNoIndex ? stack : record->stack, record->caller),
          is_library_code(process, symbols, record->caller)};
}

std::string communicator_text(const Process& process, Symbols& symbols, uint32_t communicator) {
  const auto* record = process.record<format::MpiCommunicatorRecord>(communicator);
  if (record == nullptr) return "";
  if (record->identity == format::MpiCommunicatorRecord::kWorld) return "MPI_COMM_WORLD";
  if (record->creation_site == format::kNoIndex && record->identity != 0) return "MPI_COMM_SELF";
  return communicator_made_at(process, symbols, record->creation_site);
}

std::string communicator_made_at(const Process& process, Symbols& symbols, uint32_t site) {
  const Call made = call_at(process, symbols, site);
  if (made.function.empty()) return "a communicator of unknown origin";
  std::string_view kind = "communicator";
  if (made.traits().makes_a(format::ObjectKind::kWindow)) kind = "window";
  if (made.traits().makes_a(format::ObjectKind::kFile)) kind = "file";
  return fmt::format("the {} from {} at {}", kind, made.function, location_text(made.blame.site));
}

std::string data_text(const format::MpiSignatureRecord* signature, uint64_t bytes) {
  std::string in_bytes = plural(bytes, "byte");
  if (signature == nullptr || (signature->flags & signature->kHasUnknown) != 0) return in_bytes;
  uint64_t unit_bytes = 0;
  std::vector<std::string> members;
  for (const format::TypeRun& run :
       std::span(signature->runs).first(std::min(signature->run_count, signature->kMaxRuns))) {
    unit_bytes += uint64_t{run.count} * run.element_bytes;
    members.push_back(run_text(run, run.count));
  }
  if (unit_bytes == 0) return in_bytes;
  const bool is_cut = (signature->flags & signature->kRunsAreCut) != 0;
  if (is_cut || bytes % unit_bytes != 0)
    return fmt::format("{} of {{{}{}}}", in_bytes, fmt::join(members, ", "), is_cut ? ", ..." : "");
  if (members.size() == 1) return run_text(signature->runs[0], bytes / unit_bytes);
  return fmt::format("{} of {{{}}}", count_text(bytes / unit_bytes), fmt::join(members, ", "));
}

void place(Finding& finding, const Call& call) {
  hpcdiag::place(finding, call.blame);
  if (!call.in_library || finding.severity != Severity::kError) return;
  finding.severity = Severity::kWarning;
  finding.notes.push_back(fmt::format(
      "A library or installed program made this {}, so it is a warning. Check what you pass to it, "
      "then report it to its authors.",
      call.function));
}

RelatedPlace related(std::string label, const Call& call) {
  return {std::move(label), call.blame.site, call.blame.source_line};
}

}  // namespace hpcdiag::misuse
