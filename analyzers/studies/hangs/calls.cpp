#include "analyzers/studies/hangs/calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/wording.hpp"
#include "analyzers/studies/misuse/calls.hpp"

namespace hpcdiag::hangs {
namespace {

// A call this young may not have been sampled yet, and the site's previous one stands for it.
constexpr double kUnsampledS = 0.3;
constexpr uint32_t kLastingMs = 1000;

// Instructions on one line are one place.
Location without_address(Location frame) {
  if (frame.line != 0 || !frame.function.empty()) frame.address = 0;
  return frame;
}

}  // namespace

Blame BlamedCall::own_blame() const {
  Blame own = blame;
  if (!has_callers) own.stack.resize(std::min(blamed_depth(blame) + 1, own.stack.size()));
  return own;
}

std::vector<Location> BlamedCall::line_and_callers() const {
  if (blame.stack.empty()) return {};
  std::vector<Location> frames = {without_address(blame.site)};
  for (size_t at = blamed_depth(blame) + 1; has_callers && at < blame.stack.size(); ++at) {
    frames.push_back(without_address(blame.stack[at]));
  }
  return frames;
}

std::string call_text(const BlamedCall& call) {
  if (call.blame.stack.empty()) return call.function;
  return fmt::format("{} at {}", call.function, location_text(call.blame.site));
}

double seconds_since(const Process& process, uint64_t ticks) {
  const uint64_t now = process.info().last_ticks;
  return now > ticks ? process.seconds(now - ticks) : 0;
}

CallPtr CallReader::share(BlamedCall call, uint32_t stack) {
  CallPtr& shared = shared_[call];
  if (shared) return shared;
  for (size_t depth = 0; stack != format::kNoIndex && depth < call.blame.stack.size(); ++depth) {
    const Blame outer = symbols_->blame(process_, stack, {}, depth);
    const bool is_that_frame =
        without_address(outer.site) == without_address(call.blame.stack[depth]);
    call.source_lines.push_back(is_that_frame ? outer.source_line : "");
  }
  return shared = std::make_shared<const BlamedCall>(std::move(call));
}

CallPtr CallReader::at(uint32_t site) {
  const auto* record = process_.record<format::MpiSiteRecord>(site);
  if (record == nullptr) return nullptr;
  CallPtr& known = by_site_[site];
  if (known) return known;
  if (symbols_ == nullptr) return known = share({std::string(process_.text(record->function)), {}});
  misuse::Call call = misuse::call_at(process_, *symbols_, site);
  return known = share({std::move(call.function), std::move(call.blame), call.in_library});
}

CallPtr CallReader::current(const format::MpiThreadRecord& thread, uint32_t site, bool is_first,
                            double seconds) {
  CallPtr first = at(site);
  if (!first || symbols_ == nullptr) return first;
  // Each position in a script has a site of its own.
  const bool in_script = first->blame.site.library.empty() && first->blame.site.line != 0;
  uint32_t stack = format::kNoIndex;
  for (const auto& sampled : process_.records<format::CurrentStackRecord>()) {
    if (sampled.tid == thread.tid && sampled.site == site &&
        sampled.activity == format::Activity::kInMpi &&
        (sampled.progress == thread.progress || seconds < kUnsampledS)) {
      stack = sampled.stack;
    }
  }
  const format::MpiSiteRecord& record = *process_.record<format::MpiSiteRecord>(site);
  if (is_first || in_script) stack = record.stack;
  if (stack == format::kNoIndex) return first;
  Blame blame = symbols_->blame(process_, stack, record.caller);
  // Unwinding may have stopped short of the user's code.
  if (blame.in_middleware && !first->blame.in_middleware) return first;
  return share({first->function, std::move(blame), first->in_library, true}, stack);
}

// A loop is in the innermost function that does not return. These are the frames inside that one.
size_t CallReader::short_lived_frames(const format::CurrentStackRecord& thread) const {
  const auto* stack = process_.record<format::StackRecord>(thread.stack);
  if (stack == nullptr || thread.state != format::ThreadState::kRunning) return 0;
  const auto frames = process_.records<format::Frame>(stack->frames);
  if (frames.empty() || frames.size() > thread.stood_ms.size()) return 0;
  const uint32_t outermost_ms = thread.stood_ms[frames.size() - 1];
  size_t count = 0;
  for (size_t at = 0; outermost_ms >= kLastingMs && at + 1 < frames.size(); ++at) {
    if (thread.stood_ms[at + 1] >= std::min(outermost_ms / 2, kLastingMs)) break;
    count += symbols_->blame_caller(process_, frames[at]).stack.size();
  }
  return count;
}

CallPtr CallReader::place_of(const format::CurrentStackRecord& thread) {
  if (symbols_ == nullptr) return nullptr;
  const auto nowhere = format::Frame::at(format::Frame::kUnknownModule, 0);
  Blame blame = symbols_->blame(process_, thread.stack, nowhere, short_lived_frames(thread));
  if (blame.in_middleware) blame = symbols_->blame(process_, thread.stack, nowhere);
  return blame.stack.empty() ? nullptr : share({"", std::move(blame), false, true});
}

}  // namespace hpcdiag::hangs
