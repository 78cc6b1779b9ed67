#include "libprobe/mpi/site.hpp"

#include "libprobe/core/modules.hpp"
#include "libprobe/core/process.hpp"
#include "libprobe/core/stacks.hpp"
#include "libprobe/core/table.hpp"
#include "libprobe/mpi/queries.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::Evidence;

bool is_mpi_code(const void* address) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmca_", "libompi", "libopen-", "mca_"});
  const std::string_view library = library_name(address);
  return is_probe_code(address) ||
         std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [library](std::string_view prefix) { return library.starts_with(prefix); });
}

}  // namespace

uint64_t TypeSizeCache::refill(Handle type, uint32_t frees) {
  type_ = type;
  frees_ = frees;
  bytes_ = query::type_bytes(type);
  return bytes_;
}

Site* Site::create(const CallSpec& spec, const void* caller, uint32_t thread, bool nested) {
  auto* site = probe::create<Site>();
  if (site == nullptr) return nullptr;
  site->internal_ = nested && is_mpi_code(caller);
  if (site->internal_) return site;

  site->caller_ = frame_of(caller);
  site->function_ = store_text(spec.name);
  format::MpiSiteRecord record{};
  record.caller = site->caller_;
  record.function = site->function_;
  record.thread = thread;
  record.stack = caller == nullptr ? format::kNoIndex : current_stack();
  record.category = spec.category;
  record.nested = nested ? 1 : 0;
  site->index_ = Table<format::MpiSiteRecord>::append(record, Evidence::kCalls).index;
  return site;
}

bool Site::select_class(uint32_t size_class) {
  for (const SizeClass* known = classes_; known != nullptr; known = known->next) {
    if (known->calls->size_class != size_class) continue;
    calls_ = known->calls;
    return true;
  }
  auto* added = index_ == format::kNoIndex ? nullptr : probe::create<SizeClass>();
  if (added == nullptr) {
    lose(Evidence::kCalls);
    return false;
  }
  format::MpiCallsRecord empty{};
  empty.site = index_;
  empty.size_class = size_class;
  empty.shortest_ticks = UINT64_MAX;
  calls_ = Table<format::MpiCallsRecord>::append(empty, Evidence::kCalls).record;
  *added = {calls_, classes_};
  classes_ = added;
  return true;
}

void Site::begin_object(LiveObjects& objects, const ObjectRef& ref, uint32_t flags,
                        uint64_t payload) {
  ObjectSite*& made = made_[ref.kind == ObjectKind::kRequest ? 0 : 1];
  if (made == nullptr) [[unlikely]] {
    made = objects.add_site(ref.kind, caller_, function_);
    if (made == nullptr) return lose(Evidence::kLifetimes);
  }
  objects.begin(*made, ref, flags, payload,
                (flags & kUnsettledReceive) != 0 ? format::kReceives : 0);
}

}  // namespace hpcdiag::probe::mpi
