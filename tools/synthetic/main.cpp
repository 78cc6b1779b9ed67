// Writes the capture of a job that never ran: see stencil_job.hpp.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <span>

#include "analyzers/capture/file.hpp"
#include "stencil_job.hpp"

namespace hpcdiag::synthetic {
namespace {

struct Setting {
  std::string_view name;
  int Plan::*field;
  int least;
};

constexpr auto kSettings = std::to_array<Setting>({{"ranks", &Plan::ranks, 1},
                                                   {"ranks-per-node", &Plan::ranks_per_node, 1},
                                                   {"solvers", &Plan::solvers, 1},
                                                   {"steps", &Plan::steps, 1},
                                                   {"timeline-bytes", &Plan::timeline_bytes, 0},
                                                   {"cut-short", &Plan::cut_short, 0},
                                                   {"work", &Plan::work, 0},
                                                   {"serial-us", &Plan::serial_us, 0},
                                                   {"leaking", &Plan::leaking, 0},
                                                   {"growing", &Plan::growing, 0},
                                                   {"slow", &Plan::slow, 0},
                                                   {"crashed", &Plan::crashed, 0},
                                                   {"mismatching", &Plan::mismatching, 0},
                                                   {"mismatch-at", &Plan::mismatch_at, 1}});

[[noreturn]] void refuse(std::string_view cause) {
  std::string names;
  for (const Setting& setting : kSettings) names += fmt::format(" [{}=N]", setting.name);
  throw InputError(fmt::format("{}\nusage: hpcdiag-synthetic NEW_FOLDER{}", cause, names));
}

void set_from(std::string_view word, Plan& plan) {
  const std::string_view name = word.substr(0, word.find('='));
  const auto* setting = std::find_if(kSettings.begin(), kSettings.end(),
                                     [name](const Setting& each) { return each.name == name; });
  if (setting == kSettings.end() || name == word) refuse(fmt::format("'{}' is no setting", word));
  int& value = plan.*setting->field;
  const auto [end, error] = std::from_chars(word.begin() + name.size() + 1, word.end(), value);
  if (error != std::errc() || end != word.end() || value < setting->least) {
    refuse(fmt::format("{} takes a whole number from {} on", name, setting->least));
  }
}

void write_capture(const std::string& folder, const Plan& plan) {
  if (mkdir(folder.c_str(), 0777) != 0) {
    refuse(fmt::format("cannot make {}: {}", folder, std::strerror(errno)));
  }
  std::string container;
  for (int rank = 0; rank < plan.ranks; ++rank) {
    container += records_of(plan, rank);
    if ((rank + 1) % plan.ranks_per_node != 0 && rank + 1 != plan.ranks) continue;
    const std::string path = folder + '/' + host_of(plan, rank) + format::kContainerSuffix;
    if (const int error = replace_file(path, container)) {
      throw InputError(fmt::format("cannot write {}: {}", path, std::strerror(error)));
    }
    container.clear();
  }
  write_symbol_cache(folder, symbols_of(plan));
  write_job(folder, job_of(plan));
}

void generate(std::span<char*> words) {
  if (words.empty() || words.front()[0] == '-') refuse("name a folder first");
  Plan plan;
  for (const char* word : words.subspan(1)) set_from(word, plan);
  if (plan.crashed != kNobody) plan.cut_short = 1;
  if (std::max({plan.crashed, plan.leaking, plan.growing, plan.slow, plan.mismatching}) >=
      plan.ranks) {
    refuse("a faulty rank must be one of the job's");
  }
  if (plan.mismatch_at > int64_t{plan.steps} * plan.solvers)
    refuse("the job has fewer collectives");
  write_capture(words.front(), plan);
}

}  // namespace
}  // namespace hpcdiag::synthetic

int main(int count, char** words) {
  try {
    hpcdiag::synthetic::generate({words + 1, words + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hpcdiag-synthetic: %s\n", error.what());
    return 2;
  }
}
