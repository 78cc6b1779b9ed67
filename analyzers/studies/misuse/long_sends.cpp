#include "analyzers/studies/misuse/long_sends.hpp"

#include <algorithm>

namespace hpcdiag::misuse {
namespace {

// The evidence for a send, from the best. Within the log, the oldest comes first: a sender that has
// run ahead has only longer messages after the one that failed.
constexpr int kInLog = 0;
constexpr int kPending = 1000;
constexpr int kInTotals = 2000;

class SendSearch {
 public:
  SendSearch(const Process& sender, int receiver, const FailedReceive& receive)
      : sender_(sender), receiver_(receiver), receive_(receive) {
    for (const auto& thread : sender.records<format::MpiThreadRecord>()) search_log(thread);
    for (const auto& table : sender.records<format::MpiPendingRecord>()) {
      for (const format::MpiOperation& send : table.slots) {
        if (send.request != 0 && send.kind == format::OperationKind::kSend &&
            fits(send.peer, send.communicator, send.tag)) {
          consider(send.site, send.bytes, kPending);
        }
      }
    }
    for (const auto& channel : sender.records<format::MpiChannelRecord>()) search_totals(channel);
  }

  std::optional<LongSend> result(Symbols& symbols) const {
    if (site_ == format::kNoIndex) return std::nullopt;
    return LongSend{sender_.rank(), call_at(sender_, symbols, site_), bytes_, order_};
  }

 private:
  bool fits(int dest, uint32_t communicator, int tag) const {
    const auto* record = sender_.record<format::MpiCommunicatorRecord>(communicator);
    const bool is_known = record != nullptr && record->identity != 0 && receive_.communicator != 0;
    return dest == receiver_ && (receive_.tag == format::kAnyTag || receive_.tag == tag) &&
           (!is_known || record->identity == receive_.communicator);
  }

  void consider(uint32_t site, uint64_t bytes, int order) {
    if (bytes <= receive_.room.value_or(bytes_) || (receive_.room && order >= order_)) return;
    site_ = site;
    bytes_ = bytes;
    order_ = order;
  }

  uint64_t bytes_of(const format::MpiLogRecord& send) const {
    for (const auto& type : sender_.records<format::MpiSentTypeRecord>()) {
      if (type.site == send.place.site && type.datatype == send.datatype)
        return uint64_t{type.bytes} * std::max(send.count, 0);
    }
    return 0;
  }

  void search_log(const format::MpiThreadRecord& thread) {
    const auto log = sender_.records<format::MpiLogRecord>(thread.log);
    for (size_t age = 1; age <= log.size(); ++age) {
      const format::MpiLogRecord& call = log[(thread.progress + age) % log.size()];
      const auto* site = sender_.record<format::MpiSiteRecord>(call.place.site);
      if (site != nullptr && sender_.function(*site).sends_message() &&
          fits(call.place.dest, call.place.communicator, call.tag)) {
        consider(call.place.site, bytes_of(call), kInLog + static_cast<int>(age));
      }
    }
  }

  // A mean above the room proves that some message was. It is that message's size only if the
  // site sent no other.
  void search_totals(const format::MpiChannelRecord& channel) {
    if (channel.kind != format::ChannelKind::kSent || channel.count == 0 || !receive_.room ||
        order_ <= kInTotals || !fits(channel.peer, channel.communicator, channel.tag)) {
      return;
    }
    const uint64_t mean =
        channel.bytes / channel.count + (channel.bytes % channel.count != 0 ? 1 : 0);
    consider(channel.site, mean, kInTotals);
    if (order_ == kInTotals && channel.count > 1) bytes_ = 0;
  }

  const Process& sender_;
  int receiver_;
  const FailedReceive& receive_;
  uint32_t site_ = format::kNoIndex;
  uint64_t bytes_ = 0;
  int order_ = INT32_MAX;
};

}  // namespace

std::optional<LongSend> find_long_send(const Process& sender, Symbols& symbols, int receiver,
                                       const FailedReceive& receive) {
  if (receive.source >= 0 && receive.source != sender.rank()) return std::nullopt;
  return SendSearch(sender, receiver, receive).result(symbols);
}

}  // namespace hpcdiag::misuse
