#include "analyzers/model/stack_groups.hpp"

#include "analyzers/framework/study.hpp"
#include "analyzers/model/report.hpp"
#include "analyzers/studies/ending/endings.hpp"
#include "analyzers/studies/hangs/groups.hpp"

namespace hpcdiag::studies {
namespace {

constexpr size_t kMostGroups = 200;

// Where a rank is known to have failed first, the places of its victims say little, unless it was
// killed in a job that had hung.
OrMissing<StackGroups> find_groups(const hangs::Snapshot& snapshot,
                                   const ending::Endings& endings) {
  const Missing none{.not_applicable = "the job was not cut short"};
  if (endings.first && endings.first->cause != ending::Cause::kVanished) return none;
  if (!endings.first && !endings.stop && !endings.is_live) return none;
  const hangs::World* latest = nullptr;
  JobStep step;
  for (const auto& [its_step, world] : snapshot.worlds()) {
    if (world.ranks.empty() && world.without_mpi.empty()) continue;
    if (latest != nullptr && latest->last_seen >= world.last_seen) continue;
    latest = &world;
    step = its_step;
  }
  if (snapshot.worlds().empty() && !snapshot.others().without_mpi.empty()) {
    latest = &snapshot.others();
    step.size = 0;
  }
  if (latest == nullptr) return none;

  WorldStatus world = hangs::describe_world(*latest, step, hangs::Grouping::kByStack);
  if (endings.first && endings.first->is_certain &&
      world.progress.state != JobProgress::State::kStalled)
    return none;
  StackGroups stacks;
  if (endings.stop) stacks.stopped_by = ending::stop_text(*endings.stop);
  stacks.is_live = endings.is_live && !endings.stop;
  stacks.progress = std::move(world.progress);
  stacks.groups = chief_groups(world.groups, kMostGroups, stacks.elsewhere);
  return stacks;
}

void show(const StackGroups& stacks, Report& report) {
  report.stack_groups = std::make_shared<const StackGroups>(stacks);
}

}  // namespace

Study stack_groups_study() {
  return define_study<find_groups, show>();
}

}  // namespace hpcdiag::studies
