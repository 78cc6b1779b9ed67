#include "analyzers/edits/patches.hpp"

#include <limits>

#include "analyzers/edits/repairs.hpp"
#include "analyzers/symbols/source_text.hpp"

namespace hpcdiag::edits {
namespace {

constexpr size_t kMostPatches = 20;
constexpr size_t kLargestSource = 2 << 20;

}  // namespace

Patch patch_for(const Repair& repair, const Location& site, std::string source) {
  const std::optional<Language> language = language_of(site.path);
  if (!language || source.size() > kLargestSource) return {};
  const SourceFile file(std::move(source), *language);
  const std::optional<SourceCall> call = call_on_line(file, site.line, repair.function);
  if (!call || file.is_obscure(file.function_of(call->statement))) return {};
  switch (repair.kind) {
    case Repair::Kind::kWait:
    case Repair::Kind::kWaitAll:
      return complete_requests(file, *call, repair);
    case Repair::Kind::kRelease:
      return release_handle(file, *call, repair);
    case Repair::Kind::kFinalize:
      return finalize_at_exits(file, *call, repair);
    case Repair::Kind::kSendrecv:
      return join_in_sendrecv(file, *call, repair);
    case Repair::Kind::kRemove:
      return remove_call(file, *call);
    case Repair::Kind::kNone:
      break;
  }
  return {};
}

void add_patches(std::vector<Finding>& findings) {
  size_t tried = 0;
  for (Finding& finding : findings) {
    if (finding.repair.kind == Repair::Kind::kNone || !finding.site || finding.source_line.empty())
      continue;
    if (++tried > kMostPatches) return;
    std::string source = read_source(finding.site->path, std::numeric_limits<int64_t>::max());
    if (line_text(source, finding.site->line) == finding.source_line)
      finding.patch = patch_for(finding.repair, *finding.site, std::move(source));
  }
}

}  // namespace hpcdiag::edits
