// A capture's manifest: what the launching side knows of the job.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyzers/model/input_error.hpp"

namespace hpcdiag {

inline constexpr const char* kJobFile = "job.json";

// The kernel's counts of kills for lack of memory, read after the job if there was one meanwhile.
struct MemoryKills {
  std::string host;                         // that `run` was on
  std::map<std::string, uint64_t> by_file;  // that holds the count
};

struct Job {
  std::vector<std::string> command;
  std::optional<double> wall_s;             // unset until the job ends, and under `exec`
  std::optional<int> exit_status;           // likewise; as a shell gives it: 128 + n after signal n
  std::optional<int> signal;                // that ended or interrupted the job
  std::string diagnosis;                    // why nothing may be recorded, with its remedy
  bool expects_ranks = false;               // the command has a launcher in it
  std::vector<std::string> hosts{};         // that the job was given, where that is known
  std::string staging{};                    // the value of format::kStagingVariable
  std::optional<uint64_t> start_unix_ns{};  // when wall_s began
  std::string signal_sender{};              // the name of the command that sent `signal`
  MemoryKills memory_kills{};
};

// Empty if the folder has no manifest. Throws InputError if it has one that cannot be read.
std::optional<Job> read_job(const std::string& folder);

// Atomic, also against other writers. Throws InputError.
void write_job(const std::string& folder, const Job& job);

}  // namespace hpcdiag
