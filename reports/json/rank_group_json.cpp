#include "reports/json/rank_group_json.hpp"

#include <array>

#include "analyzers/model/stack_groups.hpp"
#include "reports/json/values.hpp"

namespace hpcdiag::reports {
namespace {

constexpr auto kActivityNames = std::to_array<const char*>(
    {"in-call", "polling", "outside-mpi", "finalized", "exited", "aborted", "unseen"});
constexpr auto kDoingNames = std::to_array<const char*>(
    {"mpi", "computing", "asleep", "lock", "thread", "file", "child", "socket", "blocked"});
constexpr auto kProgressNames = std::to_array<const char*>({"unknown", "advancing", "stalled"});

Value pair_json(const RankGroup::Pair& pair) {
  return Value::Object{{"rank", pair.rank}, {"waits_for", or_null(pair.waits_for.text())}};
}

Value thread_json(const ThreadStack& thread) {
  const bool in_mpi = thread.doing == ThreadStack::Doing::kInMpi;
  return Value::Object{{"doing", kDoingNames.at(static_cast<size_t>(thread.doing))},
                       {"text", doing_text(thread)},
                       {"main_thread", in_mpi ? Value() : Value(thread.main_thread)},
                       {"callee", or_null(thread.callee)},
                       {"stack", list_json(thread.stack, location_json)}};
}

}  // namespace

Value group_json(const RankGroup& group) {
  const auto seconds = [&](double time) { return group.call.empty() ? Value() : Value(time); };
  return Value::Object{{"ranks", group.ranks.text()},
                       {"activity", kActivityNames.at(static_cast<size_t>(group.activity))},
                       {"call", or_null(group.call)},
                       {"site", group.site ? location_json(*group.site) : Value()},
                       {"shortest_s", seconds(group.shortest_s)},
                       {"longest_s", seconds(group.longest_s)},
                       {"waits_for", or_null(group.waits_for.text())},
                       {"first_ranks", list_json(group.first_pairs, pair_json)},
                       {"any_will_do", group.any_will_do},
                       {"may_be_moving", group.may_be_moving},
                       {"other_thread_active", group.other_thread_active},
                       {"in_callback", group.in_callback},
                       {"silent", group.silent},
                       {"awaited", group.awaited},
                       {"text", where_text(group)},
                       {"threads", list_json(group.threads, thread_json)}};
}

Value progress_json(const JobProgress& progress) {
  return Value::Object{{"state", kProgressNames.at(static_cast<size_t>(progress.state))},
                       {"quiet_s", or_null(progress.quiet_s)},
                       {"text", or_null(progress.brief)},
                       {"reason", or_null(progress.reason)}};
}

}  // namespace hpcdiag::reports
