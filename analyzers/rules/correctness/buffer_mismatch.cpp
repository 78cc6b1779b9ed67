#include <fmt/core.h>

#include <map>
#include <set>

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/misuse/buffer_fit.hpp"
#include "analyzers/studies/misuse/faults.hpp"

namespace hpcdiag::rules::buffer_mismatch {
namespace {

using misuse::Misfit;
using Doubt = Misfit::Doubt;

constexpr size_t kMostRemembered = 16384;

// One line's misfits of one kind. The rest describes the most certain, in the lowest rank.
struct Line {
  RankSet ranks;
  int rank = 0;
  int parameter = 0;
  misuse::Call call;
  Misfit misfit;
  std::string data;
  bool is_written = false;

  void merge(const Line& other) {
    const auto order = [](const Line& line) {
      return std::tuple(line.misfit.doubt, line.rank, line.parameter, line.misfit.reach,
                        line.misfit.variable);
    };
    RankSet all = ranks;
    all.merge(other.ranks);
    if (ranks.empty() || order(other) < order(*this)) *this = other;
    ranks = std::move(all);
  }
};

std::string summary_of(const Line& line) {
  const Misfit& misfit = line.misfit;
  const std::string& function = line.call.function;
  const std::string name = misfit.variable.empty() ? "the buffer" : misfit.variable;
  if (misfit.kind == Misfit::Kind::kPointer) {
    return fmt::format("{} is given the address of the pointer {}, where {} data should be",
                       function, name, misfit.datatype);
  }
  if (misfit.kind == Misfit::Kind::kDisplaced) {
    return fmt::format("{}'s datatype has an {} that starts {} before {}", function,
                       misfit.datatype, plural(misfit.reach, "byte"), name);
  }
  if (misfit.kind == Misfit::Kind::kType) {
    return fmt::format("{} is {}, but {} takes it as the {}-byte {}", name, misfit.declared_type,
                       function, misfit.datatype_bytes, misfit.datatype);
  }
  const std::string storage = !misfit.is_heap_block ? name
                              : misfit.variable.empty()
                                  ? "its heap block"
                                  : fmt::format("the heap block of {}", misfit.variable);
  if (misfit.doubt == Doubt::kLentMemory) {
    return fmt::format("{}'s size is {}, which is {} past the end of {}", function,
                       plural(misfit.reach, "byte"),
                       count_text(misfit.reach - misfit.declared_bytes), storage);
  }
  return fmt::format("{} {} {}, up to {} past the end of {}", function,
                     line.is_written ? "may write" : "reads", line.data,
                     plural(misfit.reach - misfit.declared_bytes, "byte"), storage);
}

std::string fix_of(const Misfit& misfit) {
  if (misfit.doubt == Doubt::kLentMemory) {
    return fmt::format(
        "There is room for {} from that address. Pass the address of the memory itself, and its "
        "size in bytes.",
        plural(misfit.declared_bytes, "byte"));
  }
  switch (misfit.kind) {
    case Misfit::Kind::kPointer:
      return "Pass the address of the data: the pointer itself without &, or the first element.";
    case Misfit::Kind::kDisplaced:
      return "Take the displacements from offsetof or MPI_Get_address: the compiler pads a struct.";
    case Misfit::Kind::kType:
      return fmt::format("Pass the datatype for {}, or declare the buffer to match {}.",
                         misfit.declared_type, misfit.datatype);
    default:
      return fmt::format(
          "There is room for {} from that address, and {} are needed. Lower the count, which is in "
          "elements and for a collective is for each rank, or make the buffer larger.",
          plural(misfit.declared_bytes, "byte"), count_text(misfit.reach));
  }
}

const char* note_on(Doubt doubt) {
  switch (doubt) {
    case Doubt::kStorageOnly:
      return "This is harmless if the program uses that memory only as storage for the other type.";
    case Doubt::kLaterMember:
      return "The first element fits, but the count runs on into that member.";
    case Doubt::kShortMessage:
      return "No message that was seen passed the end. A longer one would overwrite other memory, "
             "with no error from MPI.";
    case Doubt::kUnseenMessage:
      return "The lengths of its messages were not seen: one that passes the end overwrites other "
             "memory.";
    case Doubt::kLentMemory:
      return "This is harmless only while nothing uses the part past the end.";
    case Doubt::kOtherSign:
      return "This is harmless while every value is one that both types can hold.";
    case Doubt::kAsCharacters:
      return "The count looks like one of elements, so only part of the data is moved. For raw "
             "bytes, "
             "pass MPI_BYTE and the size in bytes.";
    default:
      return "That is the end of the array section that was passed; the array may go on.";
  }
}

Diagnosis describe(const Line& line) {
  const Misfit& misfit = line.misfit;
  const bool is_past_end = misfit.kind == Misfit::Kind::kPastEnd;
  Finding finding;
  finding.severity = misfit.doubt == Doubt::kNone ? Severity::kError : Severity::kWarning;
  finding.summary = summary_of(line);
  finding.ranks = line.ranks;
  misuse::place(finding, line.call);
  finding.cost.text = is_past_end && (line.is_written || misfit.doubt == Doubt::kLentMemory)
                          ? "other data may be overwritten"
                          : "the results may be wrong, with no error from MPI";
  finding.fix = fix_of(misfit);
  finding.workaround = kOnlyAuthorsCanFix;
  if (misfit.doubt != Doubt::kNone) finding.notes.emplace_back(note_on(misfit.doubt));
  finding.evidence.emplace_back("cause", is_past_end ? "past-end" : "type");
  finding.evidence.emplace_back("variable", misfit.variable);
  if (is_past_end) {
    finding.evidence.emplace_back("room_bytes", misfit.declared_bytes);
    finding.evidence.emplace_back("needed_bytes", misfit.reach);
  } else {
    finding.evidence.emplace_back("declared_type", misfit.declared_type);
    finding.evidence.emplace_back("datatype", misfit.datatype);
  }
  Diagnosis diagnosis{std::move(finding)};
  // A buffer that is too short runs into the call's other one, which is an invalid argument too.
  const bool overruns = is_past_end || (misfit.kind == Misfit::Kind::kType &&
                                        misfit.datatype_bytes > misfit.declared_bytes);
  diagnosis.links.push_back(overruns && misfit.doubt == Doubt::kNone
                                ? explains("invalid-argument", Link::Match::kSameSite)
                                : explained_by("invalid-argument", Link::Match::kSameSite));
  // A receive that overwrites the stack or the heap may end the rank before its length is seen.
  if (misfit.doubt == Doubt::kNone || misfit.doubt == Doubt::kUnseenMessage) {
    const bool overwrites = overruns && line.is_written && misfit.doubt == Doubt::kNone;
    diagnosis.links.push_back(explains("mpi-error", Link::Match::kSameSite));
    diagnosis.links.push_back(
        explains("crash", overwrites ? Link::Match::kSharedRanks : Link::Match::kSameSite));
    if (overwrites) diagnosis.links.push_back(explains("aborted"));  // glibc finds the damage
  }
  if (misfit.kind == Misfit::Kind::kType && misfit.doubt == Doubt::kNone)
    diagnosis.links.push_back(explains("message-mismatch", Link::Match::kSameSite));
  return diagnosis;
}

// The same for the records of all ranks that must get the same answer.
std::string key_of(const Process& process, const format::MpiSiteRecord& site,
                   format::MpiBufferRecord buffer) {
  std::string key;
  const auto add = [&key](const auto& value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  for (const format::Frame frame : {site.caller, buffer.place}) {
    if (const auto* module = process.record<format::ModuleRecord>(frame.module()))
      key.append(process.text(module->build_id)).append(process.text(module->path));
    add(frame.address());
  }
  if (const auto* signature = process.record<format::MpiSignatureRecord>(buffer.signature))
    add(signature->identity);
  for (const auto& member : process.records<format::MpiMemberRecord>(buffer.members)) add(member);
  buffer.site = buffer.stack = buffer.signature = buffer.members.first = 0;
  buffer.place = {};
  add(buffer);
  return key;
}

// It only saves time, so it is not sent between the ranks of an analysis.
struct Remembered : std::map<std::string, misuse::BufferFit> {
  void visit_fields(auto& /*visitor*/) {}
};

class BufferMismatch {
 public:
  void visit(const Process& process, Symbols& symbols) {
    for (const auto& buffer : process.records<format::MpiBufferRecord>()) {
      const auto* site = process.record<format::MpiSiteRecord>(buffer.site);
      if (site == nullptr) continue;
      if (remembered_.size() > kMostRemembered) remembered_.clear();
      const auto [known, is_new] = remembered_.try_emplace(key_of(process, *site, buffer));
      if (is_new) known->second = misuse::fit_of(process, symbols, buffer);
      const misuse::BufferFit& fit = known->second;
      has_buffers_ = true;
      knows_a_type_ = knows_a_type_ || fit.knows_type;
      if (fit.misfit) add(process, symbols, buffer, *fit.misfit);
      if (is_new && !fit.knows_type && !fit.has_debug_information)
        note_unseen(process, symbols, buffer);
    }
  }

  void merge(const BufferMismatch& other) {
    for (const auto& [key, line] : other.lines_) lines_[key].merge(line);
    undeclared_.insert(other.undeclared_.begin(), other.undeclared_.end());
    has_buffers_ = has_buffers_ || other.has_buffers_;
    knows_a_type_ = knows_a_type_ || other.knows_a_type_;
  }

  RuleResult judge(const misuse::Faults& faults) const {
    RuleResult result;
    for (const auto& [key, line] : lines_) {
      if (line.misfit.doubt < Doubt::kOtherSign || (faults.verified && !line.call.in_library))
        result.diagnoses.push_back(describe(line));
    }
    if (faults.verified && !undeclared_.empty()) result.diagnoses.push_back({describe_unseen()});
    if (!result.diagnoses.empty()) return result;
    if (!faults.verified) {
      result.not_applicable = "it needs --verify";
    } else if (has_buffers_ && !knows_a_type_) {
      result.not_applicable =
          "no debug information describes the buffers; only the sizes of heap blocks were checked";
    }
    return result;
  }

 private:
  void add(const Process& process, Symbols& symbols, const format::MpiBufferRecord& buffer,
           const Misfit& misfit) {
    Line line{{},
              process.rank(),
              buffer.parameter,
              misuse::call_at(process, symbols, buffer.site, buffer.stack),
              misfit,
              misuse::data_text(process.record<format::MpiSignatureRecord>(buffer.signature),
                                buffer.bytes),
              (buffer.flags & buffer.kIsWritten) != 0};
    line.ranks.add(line.rank);
    lines_[{line.call.blame.site, misfit.kind}].merge(line);
  }

  // Only the user's own code can be compiled again.
  void note_unseen(const Process& process, Symbols& symbols,
                   const format::MpiBufferRecord& buffer) {
    const misuse::Call call = misuse::call_at(process, symbols, buffer.site, buffer.stack);
    const Location& place = call.blame.site;
    if (!call.in_library && !call.blame.in_middleware && place.line == 0 && !place.library.empty())
      undeclared_.insert(place.library);
  }

  Finding describe_unseen() const {
    Finding finding;
    finding.severity = Severity::kNote;
    finding.summary = fmt::format(
        "the types and sizes of variables were not checked in {}, for lack of debug information",
        list_text({undeclared_.begin(), undeclared_.end()}));
    finding.fix = "Compile with -g, which does not slow the program.";
    finding.workaround = "Install the program's debug symbols, if it has any.";
    finding.evidence.emplace_back("cause", "no-debug-information");
    return finding;
  }

  std::map<std::pair<Location, Misfit::Kind>, Line> lines_;
  std::set<std::string> undeclared_;
  bool has_buffers_ = false;
  bool knows_a_type_ = false;
  Remembered remembered_;
  HPCDIAG_FIELDS(lines_, undeclared_, has_buffers_, knows_a_type_, remembered_)
};

}  // namespace

Rule define() {
  return {.judge = judged_by<&BufferMismatch::judge>(),
          .worst = Severity::kError,
          .summary = "A datatype or a count does not fit the buffer",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::buffer_mismatch
