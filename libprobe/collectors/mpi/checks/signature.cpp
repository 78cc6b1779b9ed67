#include "libprobe/collectors/mpi/checks/signature.hpp"

#include "libprobe/base/hash_map.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::MpiSignatureRecord;
using format::TypeGroup;

constexpr uint64_t kPrime = (uint64_t{1} << 61) - 1;
constexpr uint64_t kBase = 0x1f3d5b79a1c3e5f7;
constexpr size_t kMostSignatures = 256;

uint64_t times_mod(uint64_t left, uint64_t right) {
  const auto product = static_cast<__uint128_t>(left) * right;
  return ((static_cast<uint64_t>(product) & kPrime) + static_cast<uint64_t>(product >> 61)) %
         kPrime;
}

// By Fermat's little theorem.
uint64_t inverse_mod(uint64_t value) {
  uint64_t inverse = 1;
  for (uint64_t exponent = kPrime - 2; exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) inverse = times_mod(inverse, value);
    value = times_mod(value, value);
  }
  return inverse;
}

SpinLock signatures_lock{LockLevel::kTable};
HashMap<Appended<MpiSignatureRecord>> stored_signatures;

Appended<MpiSignatureRecord> store(const MpiSignatureRecord& record) {
  const uint64_t key = record.identity + 1;
  if (const auto* known = stored_signatures.find(key)) return *known;
  const LockedInCall locked(signatures_lock);
  if (const auto* known = stored_signatures.find(key)) return *known;
  if (stored_signatures.size() >= kMostSignatures) return {nullptr, format::kNoIndex};
  const auto stored =
      Table<MpiSignatureRecord>::append_array({&record, 1}, format::Evidence::kCalls);
  stored_signatures.insert(key, stored);
  return stored;
}

}  // namespace

SequenceHash::SequenceHash(uint64_t symbol)
    : value_(combine(kBase, symbol) % kPrime), power_(kBase) {}

void SequenceHash::append(SequenceHash other, uint64_t times) {
  const auto join = [](SequenceHash& front, SequenceHash back) {
    front.value_ = (front.value_ + times_mod(front.power_, back.value_)) % kPrime;
    front.power_ = times_mod(front.power_, back.power_);
  };
  for (; times != 0; times /= 2) {
    if (times % 2 != 0) join(*this, other);
    join(other, other);
  }
}

// The sum of a geometric series.
uint64_t SequenceHash::of_endless_repetition() const {
  return times_mod(value_, inverse_mod((kPrime + 1 - power_) % kPrime));
}

void SignatureBuilder::append(format::NamedTypeId type, uint16_t element_bytes) {
  const TypeGroup group = format::named_type(type).group;
  const bool is_complex = group == TypeGroup::kComplex;
  const bool is_raw = group == TypeGroup::kByte || group == TypeGroup::kPacked;
  const uint64_t kind = is_raw ? 0 : (is_complex || group == TypeGroup::kFloating ? 1 : 2);
  const uint64_t parts = is_complex ? 2 : 1;
  signature_.unit.append(SequenceHash(static_cast<uint64_t>(type) << 16 | element_bytes), 1);
  signature_.alike_unit.append(SequenceHash(kind << 16 | element_bytes / parts), parts);
  if (is_raw) record_.flags |= MpiSignatureRecord::kHasRawBytes;
  if (group == TypeGroup::kUnknown) record_.flags |= MpiSignatureRecord::kHasUnknown;
  append_run({1, type, element_bytes}, 1);
}

void SignatureBuilder::append(const Signature& member, uint64_t count, uint64_t bytes) {
  if (bytes == 0) return;
  const MpiSignatureRecord* known = member.record;
  if (known == nullptr) return append(format::NamedTypeId::kUnknown, 1);
  signature_.unit.append(member.unit, member.repeats * count);
  signature_.alike_unit.append(member.alike_unit, member.repeats * count);
  record_.flags |= known->flags & ~MpiSignatureRecord::kRunsAreCut;
  // The record's runs repeat, and the member may end anywhere among them.
  for (uint32_t at = 0; bytes != 0 && (record_.flags & record_.kRunsAreCut) == 0; ++at) {
    if (at == known->run_count) record_.flags |= known->flags & MpiSignatureRecord::kRunsAreCut;
    const format::TypeRun& run = known->runs[at % known->run_count];
    const uint64_t left = std::max<uint64_t>(bytes / run.element_bytes, 1);
    const uint64_t taken = known->run_count == 1 ? left : std::min<uint64_t>(left, run.count);
    append_run(run, taken);
    bytes -= std::min(bytes, taken * run.element_bytes);
  }
}

void SignatureBuilder::append_run(format::TypeRun run, uint64_t count) {
  if ((record_.flags & MpiSignatureRecord::kRunsAreCut) != 0) return;
  uint32_t& runs = record_.run_count;
  if (runs != 0 && record_.runs[runs - 1].type == run.type) count += record_.runs[--runs].count;
  if (runs == MpiSignatureRecord::kMaxRuns || count > UINT32_MAX)
    record_.flags |= MpiSignatureRecord::kRunsAreCut;
  run.count = static_cast<uint32_t>(std::min<uint64_t>(count, UINT32_MAX));
  if (runs < MpiSignatureRecord::kMaxRuns) record_.runs[runs++] = run;
}

Signature SignatureBuilder::finish() {
  if (record_.run_count == 0) return {};
  record_.identity = signature_.unit.of_endless_repetition();
  record_.alike = signature_.alike_unit.of_endless_repetition();
  if (record_.run_count == 1 && (record_.flags & MpiSignatureRecord::kRunsAreCut) == 0)
    record_.runs[0].count = 1;
  const auto [record, index] = store(record_);
  signature_.record = record;
  signature_.index = index;
  return signature_;
}

}  // namespace hpcdiag::probe::mpi
