#include "analyzers/framework/study.hpp"
#include "analyzers/studies/misuse/faults.hpp"

namespace hpcdiag::misuse {

Finding finding_of(const Fault& fault) {
  Finding finding;
  finding.severity = Severity::kError;
  finding.ranks = fault.ranks;
  finding.count = fault.count;
  place(finding, fault.call);
  return finding;
}

}  // namespace hpcdiag::misuse

namespace hpcdiag::studies {
namespace {

class FaultStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr) return;
    least_checks_ = std::min(least_checks_, process.mpi()->checks);
    for (const auto& record : process.records<format::MpiFaultRecord>()) {
      misuse::Fault fault{
          .check = record.check,
          .kind = record.kind,
          .parameter = record.parameter,
          .call = misuse::call_at(process, symbols, record.site, record.stack),
          .other = misuse::call_at(process, symbols, record.other_site, record.other_stack),
          .ranks = {},
          .count = record.count,
          .rank = process.rank(),
          .communicator = misuse::communicator_text(process, symbols, record.communicator),
          .values = record.values,
          .text = std::string(process.text(record.text))};
      fault.ranks.add(fault.rank);
      add(fault);
    }
  }

  void merge(const FaultStudy& other) {
    least_checks_ = std::min(least_checks_, other.least_checks_);
    for (const auto& [key, fault] : other.faults_) add(fault);
  }

  OrMissing<misuse::Faults> finish() {
    if (least_checks_ == format::MpiChecks::kNone)
      return Missing{.not_applicable = "an hpcdiag without this check recorded the job"};
    misuse::Faults faults{{}, least_checks_ == format::MpiChecks::kVerify};
    for (auto& [key, fault] : faults_) faults.all.push_back(std::move(fault));
    return faults;
  }

 private:
  using Key = std::tuple<format::MpiCheck, uint16_t, uint32_t, std::string, Location, Location>;

  void add(const misuse::Fault& fault) {
    const Key key(fault.check, fault.kind, fault.parameter, fault.call.function,
                  fault.call.blame.site, fault.other.blame.site);
    const auto [entry, is_new] = faults_.try_emplace(key, fault);
    if (is_new) return;
    misuse::Fault& known = entry->second;
    RankSet ranks = std::move(known.ranks);
    ranks.merge(fault.ranks);
    const uint64_t count = known.count + fault.count;
    if (fault.rank < known.rank) known = fault;
    known.ranks = std::move(ranks);
    known.count = count;
  }

  std::map<Key, misuse::Fault> faults_;
  format::MpiChecks least_checks_ = format::MpiChecks::kVerify;
  HPCDIAG_FIELDS(faults_, least_checks_)
};

}  // namespace

Study fault_study() {
  return define_study<&FaultStudy::finish>();
}

}  // namespace hpcdiag::studies
