#include "analyzers/studies/misuse/buffer_fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

namespace hpcdiag::misuse {
namespace {

using declared::Argument;
using declared::Kind;
using declared::Scalar;
using declared::Variable;
using format::TypeGroup;
using Record = format::MpiBufferRecord;
using Doubt = Misfit::Doubt;

constexpr uint64_t kMostElements = 64;  // of one run, that are compared

std::vector<format::MpiMemberRecord> members_of(const Process& process, const Record& buffer) {
  const auto listed = process.records<format::MpiMemberRecord>(buffer.members);
  if (!listed.empty()) return {listed.begin(), listed.end()};
  const auto* signature = process.record<format::MpiSignatureRecord>(buffer.signature);
  const bool is_pair = format::named_type(buffer.named).group == TypeGroup::kPair;
  if (signature == nullptr || (signature->run_count != 1 && !is_pair)) return {};
  format::TypeRun run = signature->runs[0];
  if (signature->run_count == 1 && (buffer.flags & Record::kIsContiguous) != 0 &&
      run.element_bytes != 0)
    run.count = static_cast<uint32_t>(std::min(buffer.reach / run.element_bytes, kMostElements));
  return {{0, run}};
}

// Bytes and characters fit anything, and so do a complex number's parts and either signedness.
bool fits(const format::TypeRun& run, const Scalar& scalar) {
  const TypeGroup group = format::named_type(run.type).group;
  if (run.element_bytes <= 1 || group == TypeGroup::kUnknown || group == TypeGroup::kCharacter ||
      group == TypeGroup::kPair) {
    return true;
  }
  const bool is_complex = group == TypeGroup::kComplex;
  return (is_complex || group == TypeGroup::kFloating) == (scalar.kind == Kind::kReal) &&
         run.element_bytes / (is_complex ? 2U : 1U) == scalar.bytes;
}

// mpi_f08 tells the type of a buffer's elements at run time.
std::optional<Variable> described_by(const Record& buffer) {
  using Described = Record::Described;
  constexpr std::array kNames{"", "integer", "logical", "real", "complex"};
  const auto index = static_cast<size_t>(buffer.described);
  const uint64_t whole = buffer.described_element_bytes;
  if (index == 0 || index >= kNames.size() || whole <= 1) return {};
  const uint64_t parts = buffer.described == Described::kComplex ? 2 : 1;
  const Scalar scalar{"",
                      fmt::format("{}(kind={})", kNames[index], whole / parts),
                      buffer.described >= Described::kReal ? Kind::kReal : Kind::kInteger,
                      whole / parts,
                      0,
                      {{whole / parts, parts}}};
  return Variable{"", whole, whole, {scalar}};
}

class Judge {
 public:
  Judge(const Process& process, Symbols& symbols, const Record& buffer)
      : buffer_(buffer),
        members_(members_of(process, buffer)),
        argument_(declared::argument_of(process, symbols, buffer)),
        holders_(declared::variables_holding(process, symbols, buffer)) {
    const auto* site = process.record<format::MpiSiteRecord>(buffer.site);
    is_callers_own_ = site != nullptr && buffer.storage == Record::Storage::kStack &&
                      site->caller.bits == buffer.place.bits;
    is_lent_ = site != nullptr && process.function(*site).base == buffer.parameter;
    check_line();
    if (buffer.storage == Record::Storage::kStack) choose_among_locals();
  }

  BufferFit fit() const {
    BufferFit fit{is_named() || !holders_.empty() || described_by(buffer_),
                  argument_.has_debug_information, type_misfit()};
    if (!fit.misfit || fit.misfit->doubt != Doubt::kNone) {
      std::optional<Misfit> past_end = overrun();
      if (past_end && (!fit.misfit || past_end->doubt == Doubt::kNone))
        fit.misfit = std::move(past_end);
    }
    if (!fit.misfit) fit.misfit = loose_fit();
    return fit;
  }

 private:
  bool is_named() const { return argument_.form == Argument::Form::kNamed; }

  // Compilers merge the calls of two branches, and then the line is only one of theirs.
  void check_line() {
    const auto* written =
        std::ranges::find(format::kNamedTypes, argument_.datatype, &format::NamedType::name);
    names_datatype_ = written == &format::named_type(buffer_.named);
    if (written != format::kNamedTypes.end() && !names_datatype_)
      argument_.form = Argument::Form::kUnread;
  }

  // Variables share slots in a frame, also with temporaries, which have no entry.
  void choose_among_locals() {
    const auto is_root = [this](const Variable& each) {
      return each.in_scope && each.name == argument_.root;
    };
    if (is_named() && argument_.is_within_root) {
      std::erase_if(holders_, std::not_fn(is_root));
    } else if (argument_.is_fortran && argument_.form >= Argument::Form::kOther &&
               (!is_named() || is_callers_own_)) {
      holders_.clear();
    }
    if (std::ranges::none_of(holders_, &Variable::in_scope)) holders_.clear();
    std::stable_partition(holders_.begin(), holders_.end(), std::mem_fn(&Variable::in_scope));
  }

  // With `repeats`, the variable is one element of an array, and only the first ones are compared.
  std::optional<Misfit> misfit_in(const Variable& variable, int64_t offset, bool repeats) const {
    const bool has_addresses = (buffer_.flags & Record::kHasAddresses) != 0;
    for (const auto& [start, run] : members_) {
      for (uint64_t index = 0; index < std::min<uint64_t>(run.count, kMostElements); ++index) {
        uint64_t at = offset + start + index * run.element_bytes;
        if (repeats && !has_addresses && index == 0 && variable.bytes != 0) at %= variable.bytes;
        const Scalar* scalar = variable.scalar_at(at);
        if (scalar == nullptr && index == 0 && buffer_.members.count != 0) {
          if (std::optional<Misfit> misfit = displaced(variable, at, run)) return misfit;
        }
        if (scalar == nullptr || fits(run, *scalar)) continue;
        const bool is_later = index != 0 && buffer_.members.count == 0;
        const bool is_copy = copies_whole(variable, offset);
        if (is_later && is_copy) return {};
        return Misfit{
            .kind = scalar->kind == Kind::kPointer ? Misfit::Kind::kPointer : Misfit::Kind::kType,
            .doubt = is_later  ? Doubt::kLaterMember
                     : is_copy ? Doubt::kStorageOnly
                               : Doubt::kNone,
            .variable = variable.name + scalar->path,
            .declared_type = scalar->type,
            .declared_bytes = scalar->bytes,
            .datatype = std::string(format::named_type(run.type).name),
            .datatype_bytes = run.element_bytes};
      }
    }
    return {};
  }

  // A struct's member that starts in the padding, and ends in the number that it is meant for.
  static std::optional<Misfit> displaced(const Variable& variable, uint64_t at,
                                         const format::TypeRun& run) {
    for (uint64_t early = 1; early < run.element_bytes; ++early) {
      const Scalar* scalar = variable.scalar_at(at + early);
      if (scalar == nullptr) continue;
      return Misfit{.kind = Misfit::Kind::kDisplaced,
                    .variable = variable.name + scalar->path,
                    .declared_type = scalar->type,
                    .datatype = std::string(format::named_type(run.type).name),
                    .reach = early};
    }
    return {};
  }

  // Programs move a struct of mixed members, or a common block, as so many words.
  bool copies_whole(const Variable& variable, int64_t offset) const {
    const auto differ = [](const Scalar& a, const Scalar& b) {
      return (a.kind == Kind::kReal) != (b.kind == Kind::kReal) ||
             (a.kind == Kind::kPointer) != (b.kind == Kind::kPointer) || a.bytes != b.bytes;
    };
    const uint64_t whole = variable.element_bytes;
    return buffer_.members.count == 0 && whole != 0 && offset % whole == 0 &&
           buffer_.reach % whole == 0 &&
           std::ranges::adjacent_find(variable.scalars, differ) != variable.scalars.end();
  }

  std::optional<Variable> passed() const {
    if (is_named() && !argument_.element.scalars.empty()) return argument_.element;
    return described_by(buffer_);
  }

  // Either will do: work arrays are passed on as other types, and so are arguments of wrappers.
  std::optional<Misfit> type_misfit() const {
    const std::optional<Variable> element = passed();
    std::optional<Misfit> as_passed;
    const bool is_holder = is_named() && argument_.is_within_root && !holders_.empty();
    if (element && !is_holder && !(as_passed = misfit_in(*element, buffer_.lead, true))) return {};
    if (holders_.empty()) {
      if (!as_passed || names_datatype_) return as_passed;
      if (argument_.is_fortran && argument_.is_dummy) return {};
      const bool is_certain = described_by(buffer_) && (is_named() || is_callers_own_);
      return is_certain ? as_passed : doubted(as_passed);
    }
    if (argument_.is_fortran && argument_.form == Argument::Form::kAbsent && !as_passed) return {};
    std::optional<Misfit> as_stored;
    for (auto holder = holders_.rbegin(); holder != holders_.rend(); ++holder) {
      if (!(as_stored = misfit_in(*holder, static_cast<int64_t>(holder->offset), false))) return {};
    }
    const bool may_be_retyped =
        argument_.form == Argument::Form::kCast ||
        (argument_.is_fortran && !is_named() && !is_callers_own_ && !as_passed) ||
        !argument_.has_debug_information;
    return may_be_retyped ? doubted(as_stored) : as_stored;
  }

  // Only where one line of C has both the variable and the datatype. Characters stand for bytes,
  // unless they are counted like the variable's elements.
  std::optional<Misfit> loose_fit() const {
    const Variable& element = argument_.element;
    if (!is_named() || !names_datatype_ || argument_.is_fortran || element.scalars.size() != 1)
      return {};
    const Scalar& scalar = element.scalars.front();
    if (scalar.kind == Kind::kPointer || scalar.bytes <= 1 || !scalar.path.empty()) return {};
    const format::NamedType& type = format::named_type(buffer_.named);
    const uint64_t bytes = holders_.empty() ? buffer_.block_bytes : holders_.front().bytes;
    const bool as_characters =
        type.group == TypeGroup::kCharacter && buffer_.element_reach == 1 &&
        (buffer_.reach % scalar.bytes != 0 || buffer_.reach * scalar.bytes == bytes);
    const bool has_other_sign =
        buffer_.element_reach == scalar.bytes &&
        ((type.group == TypeGroup::kSigned && scalar.kind == Kind::kUnsigned) ||
         (type.group == TypeGroup::kUnsigned && scalar.kind == Kind::kSigned));
    if (!as_characters && !has_other_sign) return {};
    return Misfit{.doubt = as_characters ? Doubt::kAsCharacters : Doubt::kOtherSign,
                  .variable = element.name,
                  .declared_type = scalar.type,
                  .declared_bytes = scalar.bytes,
                  .datatype = std::string(type.name),
                  .datatype_bytes = buffer_.element_reach};
  }

  static std::optional<Misfit> doubted(std::optional<Misfit> misfit) {
    if (misfit->doubt == Doubt::kNone) misfit->doubt = Doubt::kStorageOnly;
    return misfit;
  }

  std::optional<Misfit> overrun() const {
    Misfit misfit;
    misfit.kind = Misfit::Kind::kPastEnd;
    misfit.reach = buffer_.reach;
    misfit.is_heap_block = buffer_.storage == Record::Storage::kHeap;
    if (is_named()) misfit.variable = argument_.element.name;
    uint64_t& room = misfit.declared_bytes;
    if (misfit.is_heap_block) room = buffer_.block_bytes - buffer_.offset;
    for (const Variable& holder : holders_) {
      if (holder.bytes - holder.offset <= room) continue;
      room = holder.bytes - holder.offset;
      misfit.variable = holder.name;
    }
    if (room == 0 || buffer_.reach <= room) {
      // Older Fortran declares a dummy array of any length as x(1).
      if (buffer_.described_bytes <= buffer_.described_element_bytes || buffer_.lead != 0)
        return {};
      room = buffer_.described_bytes;
      misfit.is_heap_block = false;
      misfit.doubt = Doubt::kSection;
    }
    const auto crosses_end = [room](const format::MpiMemberRecord& member) {
      const auto start = static_cast<uint64_t>(member.offset);
      return start < room && start + uint64_t{member.run.count} * member.run.element_bytes > room;
    };
    const bool joins_variables =
        (buffer_.flags & Record::kHasAddresses) != 0 && buffer_.element_reach > room &&
        (buffer_.members.count == 0 || std::ranges::none_of(members_, crosses_end));
    if (buffer_.reach <= room || joins_variables) return {};
    if (is_lent_) misfit.doubt = Doubt::kLentMemory;
    if ((buffer_.flags & Record::kMayBeShort) == 0) return misfit;
    const uint64_t arrived = buffer_.arrived - 1;
    if (buffer_.arrived == 0) {
      misfit.doubt = Doubt::kUnseenMessage;
    } else if (arrived <= room && arrived < buffer_.bytes) {
      misfit.doubt = Doubt::kShortMessage;
    }
    return misfit;
  }

  const Record& buffer_;
  std::vector<format::MpiMemberRecord> members_;
  Argument argument_;
  std::vector<Variable> holders_;
  bool is_callers_own_ = false;  // it lies in the frame that made the call
  bool is_lent_ = false;         // it is a window's memory, or an attached buffer
  bool names_datatype_ = false;  // the line itself has the predefined datatype
};

}  // namespace

BufferFit fit_of(const Process& process, Symbols& symbols, const Record& buffer) {
  return Judge(process, symbols, buffer).fit();
}

}  // namespace hpcdiag::misuse
