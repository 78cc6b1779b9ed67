// Each target takes its input as far as a user's command would: through every rule, into every
// format. Refusing the input with an InputError is the only failure allowed.
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "analyzers/capture/calibration_file.hpp"
#include "analyzers/capture/file.hpp"
#include "analyzers/capture/job.hpp"
#include "analyzers/engine/analyze.hpp"
#include "analyzers/import/import.hpp"
#include "analyzers/policy/gate.hpp"
#include "analyzers/studies/hangs/status.hpp"
#include "entry_points.hpp"
#include "reports/formats/ci_formats.hpp"
#include "reports/formats/report.hpp"
#include "reports/formats/status.hpp"

namespace hpcdiag::fuzz {
namespace {

class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "hpcdiag-fuzz-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string write(const std::string& name, std::string_view content) const {
    std::string file = path_ + '/' + name;
    if (replace_file(file, content) != 0) throw std::runtime_error("cannot write " + file);
    return file;
  }

 private:
  std::string path_;
};

void report_on(const std::string& folder) {
  Report report = analyze(folder, 1);
  judge_run({}, report);
  reports::render_text(report, {.terminal = {.colour = true, .width = 80}});
  reports::render_html(report);  // which holds the JSON
  reports::render_markdown(report);
  reports::render_junit(report);
  reports::render_sarif(report, {"/", "0", [](const std::string&) { return reports::RuleHelp{}; }});
}

void read_capture(std::string_view input) {
  const ScratchFolder folder;
  for (const char* name : {"node.hpcd", kJobFile, "symbols.json", kCalibrationFile}) {
    const size_t end = input.find(kNextFile);
    folder.write(name, input.substr(0, end));
    if (end == std::string_view::npos) break;
    input.remove_prefix(end + kNextFile.size());
  }
  report_on(folder.path());
  const JobStatus status = hangs::read_status(folder.path());
  reports::render_status_text(status);
  reports::render_status_json(status);
}

// The importer goes by the content, so the kinds of trace differ only in their seeds.
void import_trace(std::string_view input) {
  const ScratchFolder folder;
  import_traces({folder.write("trace", input)}, folder.path());
  report_on(folder.path());
}

}  // namespace

std::string_view target_name() {
  const char* name = std::getenv("HPCDIAG_FUZZ");
  return name == nullptr ? "capture" : name;
}

}  // namespace hpcdiag::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hpcdiag::fuzz;
  try {
    (target_name() == "capture" ? read_capture
                                : import_trace)({reinterpret_cast<const char*>(data), size});
  } catch (const hpcdiag::InputError&) {
    ++refusals;
  }
  return 0;
}
