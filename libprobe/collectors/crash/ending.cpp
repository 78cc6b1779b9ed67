#include "libprobe/collectors/crash/ending.hpp"

#include <utility>

#include "libprobe/base/clock.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/identity.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/serial.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/stacks/python_samples.hpp"
#include "libprobe/stacks/stacks.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::crash {
namespace {

using format::EndingKind;
using format::kNoIndex;

constexpr auto kEvidence = format::Evidence::kStacks;
constexpr uint64_t kLongestWaitForTurnNs = 2'000'000'000;
constexpr size_t kMostNativeFrames = 64;

format::EndingRecord* record = nullptr;
std::atomic<pid_t> writer{0};

void make_record() {
  if (record != nullptr) return;
  const auto made = Table<format::EndingRecord>::append({}, kEvidence);
  if (made.index != kNoIndex) publish(record, made.record);
}

HPCDIAG_COLLECTOR kEnding{.signals_watched = make_record};

bool take_turn() {
  const pid_t self = thread_id();
  return writer != self && wait_until(kLongestWaitForTurnNs, [self] {
           pid_t none = 0;
           return writer.compare_exchange_strong(none, self);
         });
}

format::Frame* add_script(MemoryReader& memory, format::Frame* out) {
  std::array<python::SampledFrame, python::kMaxFrames> script;
  for (const auto& frame : python::sampled_frames(python::thread_state(), memory, script)) {
    std::array<char, python::kLongestName + kLongestMessage> buffer;
    const python::SourceLine line = python::source_line_of(frame, memory, buffer);
    if (!line.function.empty()) *out++ = python::store(line);
  }
  return out;
}

// The script's frames take the place of the interpreter's, unless one of those failed.
uint32_t store(std::span<const uintptr_t> native, MemoryReader& memory) {
  std::array<format::Frame, kMostNativeFrames + python::kMaxFrames> frames{};
  format::Frame* out = frames.data();
  bool lacks_script = python::has_started();
  for (const uintptr_t& each : native) {
    const auto* address = reinterpret_cast<const void*>(each);
    if (python::has_started() && &each != native.data() &&
        python::is_in_interpreter_file(address)) {
      if (std::exchange(lacks_script, false)) out = add_script(memory, out);
      if (python::interpreter_has_own_file()) continue;
    }
    *out++ = frame_of(address);
  }
  if (lacks_script) out = add_script(memory, out);
  if (out == frames.data()) return kNoIndex;
  const format::Span stored = Table<format::Frame>::append_all({frames.data(), out}, kEvidence);
  return Table<format::StackRecord>::append({stored}, kEvidence).index;
}

}  // namespace

format::EndingRecord* ending_record() {
  if (!recording() || (is_script_command() && serial::has_given_up())) return nullptr;
  return is_recorded_process() ? observe(record) : nullptr;
}

bool is_script_command() {
  return !has_file() || is_serial_step();
}

uint32_t current_mpi_site() {
  const format::MpiThreadRecord* thread = thread_context.mpi_record;
  return thread != nullptr && !format::in_callback(*thread) ? thread_context.mpi_site() : kNoIndex;
}

Ending::Ending(EndingKind kind, bool may_lock) : kind_(kind), may_lock_(may_lock) {
  const uint64_t now = kernel_clock_ns(CLOCK_MONOTONIC);
  format::EndingRecord* stored = ending_record();
  has_turn_ = stored != nullptr && take_turn();
  if (!has_turn_) return;
  const bool replaces = stored->kind == EndingKind::kHandledSignal && kind != stored->kind;
  if (stored->kind != EndingKind::kNone && !replaces) return;
  record_ = stored;
  publish(stored->kind, EndingKind::kNone);
  stored->flags = 0;
  stored->time_ns = now;
  stored->tid = thread_id();
  stored->signal = stored->code = 0;
  stored->stack = kNoIndex;
  stored->text_kind = format::EndingText::kNone;
  const format::MpiThreadRecord* thread = thread_context.mpi_record;
  stored->mpi_site = current_mpi_site();
  stored->mpi_thread = Table<format::MpiThreadRecord>::index_of(thread);
  stored->mpi_progress = thread != nullptr ? thread->progress : 0;
}

Ending::~Ending() {
  if (!has_turn_) return;
  if (may_lock_ && (kind_ == EndingKind::kSignal || kind_ == EndingKind::kFortranError ||
                    kind_ == EndingKind::kPythonException)) {
    if (is_script_command()) mark_alive(process_record());
    record_as_failed_rank();
    if (!has_file() && serial::wants_file_for_failure()) give_serial_file();
  }
  writer = 0;
}

void Ending::commit() {
  publish(record_->kind, kind_);
}

void Ending::set_stack(const Interrupted& at) {
  if (!may_lock_) return;
  MemoryReader memory;
  Interrupted from = at;
  if (kCanUnwindInterrupted && (record_->flags & record_->kWildJump) != 0) {
    // After a call through a wrong pointer, the return address is on top of the stack.
    const uintptr_t caller = memory.read(at.stack_pointer);
    if (caller == 0 || function_of(caller - 1) == 0) return;
    from = {caller - 1, at.stack_pointer + sizeof caller, at.frame_pointer_at};
  }
  std::array<uintptr_t, kMostNativeFrames> native;
  const size_t depth = unwind_interrupted(from, 0, memory, native);
  publish(record_->stack, store({native.data(), depth}, memory));
}

void Ending::set_own_stack() {
  if (may_lock_ && can_find_modules()) publish(record_->stack, current_stack());
}

void Ending::set_text(format::EndingText kind, std::string_view text, std::string_view type) {
  if (!may_lock_) return;
  record_->text = store_text(text.substr(0, kLongestMessage));
  record_->type = store_text(type.substr(0, kLongestMessage));
  publish(record_->text_kind, kind);
}

std::string_view read_text(uintptr_t address, std::span<char> buffer) {
  MemoryReader memory;
  size_t length = 0;
  while (length < buffer.size() && (buffer[length] = memory.read<char>(address + length)) != 0)
    ++length;
  return {buffer.data(), length};
}

}  // namespace hpcdiag::probe::crash
