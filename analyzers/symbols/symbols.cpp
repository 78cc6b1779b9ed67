#include "analyzers/symbols/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "analyzers/model/wording.hpp"
#include "analyzers/symbols/binary.hpp"
#include "analyzers/symbols/cache.hpp"
#include "analyzers/symbols/ownership.hpp"
#include "analyzers/symbols/source_text.hpp"
#include "libprobe/format/objects.hpp"

namespace hpcdiag {
namespace {

constexpr size_t kDeepestStack = 256;

struct Candidate {
  Location location;
  std::string text;
  Owner owner = Owner::kMiddleware;
  bool in_runtime = false;
  bool approximate = false;
};
using Candidates = std::vector<Candidate>;

int64_t started_unix_s(const Process& process) {
  return static_cast<int64_t>(process.info().start_unix_ns / 1'000'000'000);
}

}  // namespace

struct Symbols::State {
  struct Module {
    std::string path;
    std::string build_id;
    std::unique_ptr<Binary> binary;  // opened when the cache first lacks an address
    std::map<uint64_t, Candidates> frames;
  };

  InlineChain look_up(const Process& process, Module& module, uint64_t return_address,
                      std::string_view callee) {
    auto& cached = cache[module.build_id.empty() ? module.path : module.build_id];
    if (const auto found = cached.find(return_address); found != cached.end()) return found->second;
    if (!module.binary) {
      module.binary =
          std::make_unique<Binary>(module.path, module.build_id, started_unix_s(process));
    }
    if (!module.binary->found()) {
      if (owner_of(module.path, {}) != Owner::kMiddleware) unavailable.insert(module.path);
      return InlineChain(1);
    }
    InlineChain chain = module.binary->resolve(return_address - 1);  // inside the call
    for (SourceFrame& frame : chain) {
      if (owner_of(module.path, frame) == Owner::kMiddleware) continue;
      const std::string source = read_source(frame.path, module.binary->built_unix_s());
      if (&frame == &chain.front() && !callee.empty() && is_fortran(frame.path)) {
        const auto line = fortran_call_line(frame.path, source, frame.line, callee,
                                            module.binary->sibling_calls(return_address));
        frame.line = line.value_or(frame.line);
        frame.approximate = !line;
      }
      frame.text = line_text(source, frame.line);
    }
    cache_changed = true;
    return cached[return_address] = std::move(chain);
  }

  const Candidates& native_frame(const Process& process, const format::ModuleRecord& record,
                                 uint64_t address, std::string_view callee) {
    const std::string_view path = process.text(record.path);
    const std::string_view build_id = process.text(record.build_id);
    const auto [entry, is_new] = modules.try_emplace(std::string(build_id).append(path));
    Module& module = entry->second;
    if (is_new) module = {std::string(path), hex_text(build_id), nullptr, {}};
    Candidates& candidates = module.frames[address];
    if (!candidates.empty()) return candidates;
    for (const SourceFrame& frame : look_up(process, module, address, callee)) {
      candidates.push_back(
          {{frame.path, frame.line, frame.function, std::string(file_name(path)), address},
           frame.text,
           owner_of(path, frame),
           is_language_runtime(path) || frame.function == "_start",
           frame.approximate});
    }
    return candidates;
  }

  Candidate script_frame(const Process& process, const format::ScriptFrameRecord& record) {
    const std::string path(process.text(record.file));
    InlineChain& chain = cache["script:" + path][record.line];
    if (chain.empty()) {
      chain = {{path, record.line, "",
                line_text(read_source(path, started_unix_s(process)), record.line)}};
      cache_changed = true;
    }
    return {{path, record.line, std::string(process.text(record.function)), "", 0},
            chain.front().text,
            owner_of("", chain.front()),
            false};
  }

  // `callee` is the function that is called from the frame, where the capture says.
  void append(const Process& process, format::Frame frame, Candidates& stack,
              std::string_view callee = {}) {
    const std::lock_guard lock(mutex);
    if (frame.module() == format::Frame::kScriptModule) {
      if (const auto* script = process.record<format::ScriptFrameRecord>(frame.address())) {
        stack.push_back(script_frame(process, *script));
      }
    } else if (const auto* module = process.record<format::ModuleRecord>(frame.module())) {
      const Candidates& inlined = native_frame(process, *module, frame.address(), callee);
      stack.insert(stack.end(), inlined.begin(), inlined.end());
    }
  }

  std::string folder;
  std::mutex mutex;
  SymbolCache cache;
  bool cache_changed = false;
  std::map<std::string, Module> modules;
  std::set<std::string> unavailable;
};

Symbols::Symbols(std::string folder) : state_(std::make_unique<State>()) {
  state_->cache = read_symbol_cache(folder);
  state_->folder = std::move(folder);
}

Symbols::~Symbols() = default;

Blame Symbols::blame(const Process& process, uint32_t stack, format::Frame caller, size_t spared) {
  Candidates candidates;
  if (const auto* record = process.record<format::StackRecord>(stack)) {
    for (const format::Frame frame : process.records<format::Frame>(record->frames)) {
      if (candidates.size() >= kDeepestStack) break;
      state_->append(process, frame, candidates);
    }
  }
  if (candidates.empty()) state_->append(process, caller, candidates);
  if (candidates.empty()) return {};
  while (candidates.size() > 1 && candidates.back().in_runtime) candidates.pop_back();
  for (size_t at = 1; at < candidates.size(); ++at) {
    if (is_kernel_launcher(candidates[at].location.function,
                           candidates[at - 1].location.function)) {
      candidates[at].owner = Owner::kMiddleware;
    }
  }

  const auto first = static_cast<ptrdiff_t>(spared < candidates.size() ? spared : 0);
  const Candidate& blamed =
      *std::min_element(candidates.begin() + first, candidates.end(),
                        [](const Candidate& a, const Candidate& b) { return a.owner < b.owner; });
  Blame blame{
      blamed.location, blamed.text, {}, blamed.owner == Owner::kMiddleware, blamed.approximate};
  if (blame.site.line != 0) blame.site.address = 0;
  for (Candidate& candidate : candidates) blame.stack.push_back(std::move(candidate.location));
  return blame;
}

void Symbols::resolve_all(const Process& process) {
  std::map<uint64_t, std::string_view> callees;  // by frame
  for (const auto& site : process.records<format::MpiSiteRecord>()) {
    callees.emplace(site.caller.bits, process.text(site.function));
  }
  for (const auto& origin : process.records<format::OriginRecord>()) {
    callees.emplace(origin.caller.bits, process.text(origin.function));
  }
  for (const auto& frame : process.records<format::Frame>()) callees.try_emplace(frame.bits);
  Candidates unused;
  for (const auto& [bits, callee] : callees) {
    state_->append(process, {bits}, unused, callee);
    unused.clear();
  }
}

std::vector<std::string> Symbols::notes() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<std::string> notes;
  for (const std::string& path : state_->unavailable) {
    notes.push_back(
        fmt::format("{} is gone or was rebuilt since the run, so its functions and lines are "
                    "unknown. Run `hpcdiag report` once where the original is",
                    path));
  }
  return notes;
}

void Symbols::save_cache() const {
  const std::lock_guard lock(state_->mutex);
  if (state_->cache_changed) write_symbol_cache(state_->folder, state_->cache);
}

Symbols::Learned Symbols::learned() const {
  const std::lock_guard lock(state_->mutex);
  return {state_->cache_changed ? state_->cache : SymbolCache{}, state_->unavailable};
}

void Symbols::adopt(Learned learned) {
  const std::lock_guard lock(state_->mutex);
  state_->cache_changed |= !learned.cache.empty();
  for (auto& [module, chains] : learned.cache) state_->cache[module].merge(chains);
  state_->unavailable.merge(learned.unavailable);
}

size_t blamed_depth(const Blame& blame) {
  const auto is_site = [&blame](Location frame) {
    if (frame.line != 0) frame.address = 0;
    return frame == blame.site;
  };
  return std::find_if(blame.stack.begin(), blame.stack.end(), is_site) - blame.stack.begin();
}

void place(Finding& finding, const Blame& blame) {
  if (blame.stack.empty()) return;
  finding.site = blame.site;
  finding.source_line = blame.source_line;
  finding.stack = blame.stack;
  if (blame.in_middleware) {
    finding.notes.push_back(
        fmt::format("{} made this call for its caller, whose own line is not in the stack.",
                    blame.site.library.empty() ? "A library" : blame.site.library));
  } else if (blame.site.line == 0) {
    finding.notes.push_back(
        fmt::format("No debug information was found for {}: compiling with -g gives file and line.",
                    blame.site.library));
  } else if (blame.approximate) {
    finding.notes.emplace_back(
        "The compiler gave this line to several such calls in the same block: it is one of them.");
  }
}

}  // namespace hpcdiag
