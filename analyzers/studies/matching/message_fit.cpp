// Whether a message fits a receive: its type signature must be a prefix of the receive's.
#include <cstring>

#include "analyzers/studies/matching/message_sides.hpp"

namespace hpcdiag::messages {
namespace {

using format::MpiSignatureRecord;
using format::TypeGroup;
using format::TypeRun;

// Two signatures that agree for so many runs differ too late to tell where.
constexpr int kMostRunsCompared = 256;

uint64_t key_of(std::string_view text, uint64_t seed = 0) {
  uint64_t hash = 0xcbf29ce484222325U ^ seed;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash;
}

// A complex number is two real ones.
struct Element {
  explicit Element(const TypeRun& run)
      : group(format::named_type(run.type).group), bytes(run.element_bytes) {
    if (group != TypeGroup::kComplex) return;
    group = TypeGroup::kFloating;
    bytes /= 2;
  }
  bool is_signed() const {
    return group == TypeGroup::kSigned || group == TypeGroup::kFortranInteger ||
           group == TypeGroup::kMultiLanguage;
  }

  TypeGroup group;
  uint32_t bytes;
};

Fit fit_of_elements(const TypeRun& sent_run, const TypeRun& expected_run) {
  if (sent_run.type == expected_run.type) return Fit::kFits;
  const Element sent(sent_run);
  const Element expected(expected_run);
  if (sent.bytes != expected.bytes ||
      (sent.group == TypeGroup::kFloating) != (expected.group == TypeGroup::kFloating)) {
    return Fit::kDiffers;
  }
  const bool mean_the_same =
      sent.group == expected.group || (sent.is_signed() && expected.is_signed()) || sent.bytes == 1;
  return mean_the_same ? Fit::kOtherName : Fit::kOtherKind;
}

// Steps through a signature that repeats for ever.
class RunReader {
 public:
  explicit RunReader(const MpiSignatureRecord& record)
      : runs_(std::span(record.runs).first(std::min(record.run_count, record.kMaxRuns))),
        is_cut_((record.flags & record.kRunsAreCut) != 0) {}

  // Of the current run; 0 where the record ends.
  uint64_t bytes_left() const {
    if (at_ == runs_.size()) return 0;
    if (runs_.size() == 1 && !is_cut_) return UINT64_MAX;
    return uint64_t{run().count} * run().element_bytes - used_;
  }
  const TypeRun& run() const { return runs_[at_]; }
  void skip(uint64_t bytes) {
    used_ += bytes;
    if (bytes_left() != 0) return;
    used_ = 0;
    if (++at_ == runs_.size() && !is_cut_) at_ = 0;
  }

 private:
  std::span<const TypeRun> runs_;
  bool is_cut_;
  size_t at_ = 0;
  uint64_t used_ = 0;
};

}  // namespace

Fit fit_of(const Catalog& catalog, const Tally& send, const Tally& receive) {
  if (send.signature == receive.signature) return Fit::kFits;
  const MpiSignatureRecord* sent = catalog.signature(send.signature);
  const MpiSignatureRecord* expected = catalog.signature(receive.signature);
  constexpr uint32_t kFitsAll = MpiSignatureRecord::kHasRawBytes | MpiSignatureRecord::kHasUnknown;
  if (sent == nullptr || expected == nullptr || ((sent->flags | expected->flags) & kFitsAll) != 0)
    return Fit::kFits;
  RunReader message(*sent);
  RunReader buffer(*expected);
  Fit worst = Fit::kFits;
  uint64_t left = send.least_bytes;
  for (int runs = 0; runs < kMostRunsCompared; ++runs) {
    const uint64_t bytes = std::min({left, message.bytes_left(), buffer.bytes_left()});
    if (bytes == 0) break;
    worst = std::max(worst, fit_of_elements(message.run(), buffer.run()));
    if (worst == Fit::kDiffers) break;
    message.skip(bytes);
    buffer.skip(bytes);
    left -= bytes;
  }
  return worst;
}

uint64_t Catalog::add(const misuse::Call& call) {
  const Location& site = call.blame.site;
  const uint64_t place = key_of(site.path, key_of(site.library, site.address + site.line));
  const uint64_t key = key_of(call.function, key_of(site.function, place));
  const auto [known, is_new] = calls.try_emplace(key, call);
  if (!is_new && call < known->second) known->second = call;
  return key;
}

uint64_t Catalog::add(const MpiSignatureRecord* signature) {
  if (signature == nullptr) return 0;
  const uint64_t key = signature->identity + 1;
  const auto [known, is_new] = signatures.try_emplace(key, *signature);
  // One signature can be spelled in several ways.
  if (!is_new && std::memcmp(signature, &known->second, sizeof *signature) < 0)
    known->second = *signature;
  return key;
}

uint64_t Catalog::add(const std::string& communicator) {
  return communicators.try_emplace(key_of(communicator), communicator).first->first;
}

void Catalog::merge(const Catalog& other) {
  for (const auto& [key, call] : other.calls) add(call);
  for (const auto& [key, signature] : other.signatures) add(&signature);
  communicators.insert(other.communicators.begin(), other.communicators.end());
}

const MpiSignatureRecord* Catalog::signature(uint64_t key) const {
  const auto found = signatures.find(key);
  return found == signatures.end() ? nullptr : &found->second;
}

}  // namespace hpcdiag::messages
