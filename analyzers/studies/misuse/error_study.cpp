// Which ranks sent a message that was too long is known only once all have been read, so those
// ranks are read a second time.
#include <algorithm>
#include <set>

#include "analyzers/framework/study.hpp"
#include "analyzers/studies/misuse/long_sends.hpp"

namespace hpcdiag::studies {
namespace {

using misuse::Error;

constexpr size_t kMostSenders = 4096;  // that are searched for a receive from any source

// MPI's name for a function is that of its own entry point: "internal_Wtime", "PMPI_Wtime".
std::string c_name_of(std::string_view name) {
  for (const std::string_view prefix : {"internal_", "PMPI_"}) {
    if (name.starts_with(prefix)) return "MPI_" + std::string(name.substr(prefix.size()));
  }
  // Open MPI's Fortran library converts the handles before it makes the call.
  return name.starts_with("MPI") && !name.ends_with("_f2c") ? std::string(name) : "an MPI call";
}

Error read_error(const Process& process, Symbols& symbols, const format::MpiErrorRecord& record) {
  Error error;
  error.is_fatal = record.is_fatal != 0;
  error.error_class = format::error_class_name(record.error_class);
  error.call = misuse::call_at(process, symbols, record.site, record.stack);
  if (error.call.function.empty()) error.call.function = c_name_of(process.text(record.function));
  error.rank = process.rank();
  error.ranks.add(error.rank);
  error.count = record.count;
  error.message = process.text(record.message);
  error.was_finalized = process.mpi()->finalizing_ns != 0;
  error.was_running =
      record.error_class != 0 || (process.mpi()->initialized_ns != 0 && !error.was_finalized);
  if (record.call.place.site != format::kNoIndex) {
    error.logged = record.call;
    error.communicator =
        misuse::communicator_text(process, symbols, record.call.place.communicator);
  }
  for (const auto& [receive] : process.records<format::MpiFailedReceiveRecord>(record.receives)) {
    const auto* comm = process.record<format::MpiCommunicatorRecord>(receive.communicator);
    const bool has_envelope = comm != nullptr;  // an MPI_Mrecv has none
    error.receives.push_back({misuse::call_at(process, symbols, receive.site),
                              has_envelope ? comm->identity : 0,
                              has_envelope ? receive.peer : format::kAnyPeer,
                              has_envelope ? receive.tag : format::kAnyTag,
                              {},
                              {}});
    if (receive.bytes != format::MpiFailedReceiveRecord::kUnknownRoom)
      error.receives.back().room = receive.bytes;
  }
  return error;
}

class ErrorStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr) return;
    add_place(process.rank(), process.place());
    if (process.lost(format::Evidence::kLifetimes) != 0) with_unseen_calls_.add(process.rank());
    // A program may print what looks like MPI's message, and go on.
    const bool ended_well = process.sealed() && process.info().exit_status == 0;
    for (const auto& record : process.records<format::MpiErrorRecord>()) {
      if (record.is_fatal == 0 || !ended_well) add(read_error(process, symbols, record));
    }
    for (const auto& thread : process.records<format::MpiThreadRecord>()) {
      if (thread.current_site != format::kNoIndex) find_null_buffer(process, symbols, thread);
    }
  }

  void merge(const ErrorStudy& other) {
    with_unseen_calls_.merge(other.with_unseen_calls_);
    for (const auto& [rank, place] : other.places_) add_place(rank, place);
    for (const auto& [key, error] : other.errors_) add(error);
    for (const auto& [site, buffer] : other.null_buffers_) add(buffer);
  }

  std::vector<ProcessPlace> chosen() const {
    std::set<int> sources;
    for (const auto& [key, error] : errors_) {
      for (const misuse::FailedReceive& receive : error.receives) sources.insert(receive.source);
    }
    const bool from_any = !sources.empty() && *sources.begin() < 0;
    std::vector<ProcessPlace> chosen;
    for (const auto& [rank, place] : places_) {
      if (sources.contains(rank) || (from_any && chosen.size() < kMostSenders))
        chosen.push_back(place);
    }
    return chosen;
  }

  void draw(const Process& process, Symbols& symbols) {
    for (auto& [key, error] : errors_) {
      for (misuse::FailedReceive& receive : error.receives) {
        auto send = misuse::find_long_send(process, symbols, error.rank, receive);
        if (send && (!receive.send || send->order < receive.send->order))
          receive.send = std::move(send);
      }
    }
  }

  misuse::Errors finish() {
    misuse::Errors errors{{}, {}, with_unseen_calls_};
    for (auto& [key, error] : errors_) errors.all.push_back(std::move(error));
    for (auto& [site, buffer] : null_buffers_) errors.null_buffers.push_back(std::move(buffer));
    return errors;
  }

 private:
  // A repeated call is not checked, so its log entry is all that shows what it crashed on.
  void find_null_buffer(const Process& process, Symbols& symbols,
                        const format::MpiThreadRecord& thread) {
    const auto log = process.records<format::MpiLogRecord>(thread.log);
    const auto* site = process.record<format::MpiSiteRecord>(thread.current_site);
    if (log.empty() || site == nullptr) return;
    const format::MpiLogRecord& call = log[thread.progress % log.size()];
    if (call.place.site != thread.current_site || call.count <= 0) return;
    const format::MpiFunction& function = process.function(*site);
    for (const auto& [buffer, address] :
         {std::pair(function.send, &format::MpiLogRecord::send_buffer),
          std::pair(function.receive, &format::MpiLogRecord::receive_buffer)}) {
      const auto had_one = [&, address = address](const format::MpiLogRecord& earlier) {
        return earlier.place.site == call.place.site && earlier.place.source == call.place.source &&
               earlier.datatype == call.datatype && earlier.*address != 0;
      };
      if (!buffer || call.*address != 0 || std::ranges::none_of(log, had_one)) continue;
      misuse::NullBuffer found{
          misuse::call_at(process, symbols, thread.current_site), buffer.buffer, call.count, {}};
      found.ranks.add(process.rank());
      return add(found);
    }
  }

  void add_place(int rank, const ProcessPlace& place) {
    ProcessPlace& known = places_.try_emplace(rank, place).first->second;
    if (std::tie(place.path, place.offset) < std::tie(known.path, known.offset)) known = place;
  }

  void add(const Error& error) {
    const auto [entry, is_new] = errors_.try_emplace(
        {error.is_fatal, error.error_class, error.call.function, error.call.blame.site}, error);
    if (is_new) return;
    Error& known = entry->second;
    RankSet ranks = std::move(known.ranks);
    ranks.merge(error.ranks);
    const uint64_t count = known.count + error.count;
    if (error.rank < known.rank) known = error;
    known.ranks = std::move(ranks);
    known.count = count;
  }

  void add(const misuse::NullBuffer& buffer) {
    misuse::NullBuffer& known =
        null_buffers_.try_emplace(buffer.call.blame.site, buffer).first->second;
    RankSet ranks = known.ranks;
    ranks.merge(buffer.ranks);
    if (std::tie(buffer.count, buffer.parameter, buffer.call) <
        std::tie(known.count, known.parameter, known.call))
      known = buffer;
    known.ranks = std::move(ranks);
  }

  std::map<std::tuple<bool, std::string, std::string, Location>, Error> errors_;
  std::map<Location, misuse::NullBuffer> null_buffers_;
  std::map<int, ProcessPlace> places_;
  RankSet with_unseen_calls_;
  HPCDIAG_FIELDS(errors_, null_buffers_, places_, with_unseen_calls_)
};

}  // namespace

Study error_study() {
  return define_study<&ErrorStudy::finish>();
}

}  // namespace hpcdiag::studies
