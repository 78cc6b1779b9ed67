#include "analyzers/capture/job.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "analyzers/capture/file.hpp"
#include "analyzers/capture/json_limits.hpp"
#include "analyzers/capture/json_number.hpp"
#include "libprobe/format/container.hpp"

namespace hpcdiag {
namespace {

using nlohmann::json;

constexpr uint64_t kLargestManifest = uint64_t{16} << 20;

template <class T>
json or_null(const std::optional<T>& value) {
  return value ? json(*value) : json();
}

template <class T>
std::optional<T> field(const json& object, const char* name) {
  const auto found = object.find(name);
  if (found == object.end() || found->is_null()) return std::nullopt;
  if constexpr (std::integral<T> && !std::same_as<T, bool>) return integer_of<T>(*found);
  return found->get<T>();
}

MemoryKills memory_kills_in(const json& manifest) {
  const auto found = manifest.find("memory_kills");
  if (found == manifest.end() || found->is_null()) return {};
  MemoryKills kills{found->at("host").get<std::string>(), {}};
  for (const auto& count : found->at("counts").items()) {
    kills.by_file[count.key()] = integer_of<uint64_t>(count.value());
  }
  return kills;
}

[[noreturn]] void refuse_job(const std::string& path, std::string_view cause) {
  throw InputError(fmt::format(
      "cannot read {}: {}. Copy the capture again, or remove that file to read the rest", path,
      cause));
}

}  // namespace

std::optional<Job> read_job(const std::string& folder) {
  const std::string path = folder + '/' + kJobFile;
  const InputFile file(path);
  if (file.error() == ENOENT || file.error() == ENOTDIR) return std::nullopt;
  if (!file.is_open()) refuse_job(path, std::strerror(file.error()));
  if (file.size() > kLargestManifest) refuse_job(path, "it is larger than 16 MiB");
  const std::string text = file.text();
  if (!within_json_limits(text)) refuse_job(path, "it has more than 16 levels or 4 million values");
  try {
    const json manifest = json::parse(text);
    if (integer_of<uint64_t>(manifest.at("format")) > format::kFormatVersion) {
      throw InputError(
          fmt::format("{} was written by a later hpcdiag. Read it with that version", folder));
    }
    return Job{
        .command = manifest.at("command").get<std::vector<std::string>>(),
        .wall_s = field<double>(manifest, "wall_s"),
        .exit_status = field<int>(manifest, "exit_status"),
        .signal = field<int>(manifest, "signal"),
        .diagnosis = field<std::string>(manifest, "diagnosis").value_or(""),
        .expects_ranks = field<bool>(manifest, "expects_ranks").value_or(false),
        .hosts =
            field<std::vector<std::string>>(manifest, "hosts").value_or(std::vector<std::string>{}),
        .staging = field<std::string>(manifest, "staging").value_or(""),
        .start_unix_ns = field<uint64_t>(manifest, "start_unix_ns"),
        .signal_sender = field<std::string>(manifest, "signal_sender").value_or(""),
        .memory_kills = memory_kills_in(manifest)};
  } catch (const json::exception&) {
    refuse_job(path, "it is damaged, or is not hpcdiag's");
  }
}

void write_job(const std::string& folder, const Job& job) {
  json manifest = {{"format", format::kFormatVersion},
                   {"command", job.command},
                   {"wall_s", or_null(job.wall_s)},
                   {"exit_status", or_null(job.exit_status)},
                   {"signal", or_null(job.signal)},
                   {"diagnosis", job.diagnosis},
                   {"expects_ranks", job.expects_ranks},
                   {"hosts", job.hosts},
                   {"staging", job.staging},
                   {"start_unix_ns", or_null(job.start_unix_ns)},
                   {"signal_sender", job.signal_sender}};
  if (const MemoryKills& kills = job.memory_kills; !kills.by_file.empty()) {
    manifest["memory_kills"] = {{"host", kills.host}, {"counts", kills.by_file}};
  }
  const std::string path = folder + '/' + kJobFile;
  const std::string text = manifest.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
  if (const int error = replace_file(path, text)) {
    throw InputError(fmt::format("cannot write {}: {}. Choose another folder with -o", path,
                                 std::strerror(error)));
  }
}

}  // namespace hpcdiag
