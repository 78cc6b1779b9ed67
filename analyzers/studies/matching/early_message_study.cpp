#include "analyzers/capture/job_step.hpp"
#include "analyzers/framework/study.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/matching/early_messages.hpp"
#include "libprobe/format/mpi_message_order.hpp"

namespace hpcdiag::studies {
namespace {

constexpr int kMostRanks = 1024;  // each has up to a hundred records, which are all held

// A send or a receive, as in MpiMessageOrderRecord. The calls are keys of the study's.
struct Place {
  uint64_t collective = 0;
  uint64_t message = 0;
  std::string call;
  std::string collective_call;
};

struct Places {
  std::vector<Place> sends;
  std::vector<Place> receives;
};

class EarlyMessageStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr) return;
    const RankId id = RankId::in_comm_world(process);
    const int rank = id.rank;
    // With a call missing, the numbers may be wrong.
    if (rank >= kMostRanks || process.lost(format::Evidence::kCalls) != 0 || process.damaged())
      return;
    const auto key_of = [&](uint32_t site) {
      misuse::Call call = misuse::call_at(process, symbols, site);
      std::string key = call.function + call.blame.site.path + location_text(call.blame.site);
      calls_.try_emplace(key, std::move(call));
      return key;
    };
    for (const auto& record : process.records<format::MpiMessageOrderRecord>()) {
      if (record.peer >= kMostRanks) continue;
      const bool sends = record.collective_site != format::kNoIndex;
      Places& places = envelopes_[{id.step, sends ? rank : record.peer, sends ? record.peer : rank,
                                   record.communicator, record.tag}];
      (sends ? places.sends : places.receives)
          .push_back({record.collective, record.message, key_of(record.site),
                      sends ? key_of(record.collective_site) : ""});
    }
  }

  void merge(const EarlyMessageStudy& other) {
    calls_.insert(other.calls_.begin(), other.calls_.end());
    for (const auto& [envelope, theirs] : other.envelopes_) {
      Places& ours = envelopes_[envelope];
      ours.sends.insert(ours.sends.end(), theirs.sends.begin(), theirs.sends.end());
      ours.receives.insert(ours.receives.end(), theirs.receives.begin(), theirs.receives.end());
    }
  }

  messages::EarlyMessages finish() const {
    std::map<std::string, messages::EarlyMessage> by_lines;
    for (const auto& [envelope, places] : envelopes_) {
      const auto [step, sender, receiver, communicator, tag] = envelope;
      for (const Place& send : places.sends) {
        const auto receive = std::ranges::find_if(places.receives, [&](const Place& each) {
          return each.message >= send.message && each.collective < send.collective;
        });
        if (receive == places.receives.end()) continue;
        const messages::EarlyMessage early{calls_.at(send.collective_call),
                                           calls_.at(send.call),
                                           calls_.at(receive->call),
                                           sender,
                                           receiver,
                                           {}};
        by_lines.try_emplace(send.collective_call + send.call + receive->call, early)
            .first->second.receivers.add(receiver);
      }
    }
    messages::EarlyMessages found;
    for (auto& [lines, early] : by_lines) found.all.push_back(std::move(early));
    return found;
  }

 private:
  // By launch, sender, receiver, communicator and tag.
  std::map<std::tuple<JobStep, int, int, uint64_t, int>, Places> envelopes_;
  std::map<std::string, misuse::Call> calls_;
  HPCDIAG_FIELDS(envelopes_, calls_)
};

}  // namespace

Study early_message_study() {
  return define_study<&EarlyMessageStudy::finish>();
}

}  // namespace hpcdiag::studies
