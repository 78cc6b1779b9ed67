// How a source of data joins the life of the process.
#pragma once

#include <span>

namespace hpcdiag::probe {

// Every hook is optional, and runs inside the probe.
struct Collector {
  void (*start)() = nullptr;   // recording begins; the process may never be kept
  void (*kept)() = nullptr;    // the process has its file; the sampler is about to start
  void (*sample)() = nullptr;  // on the sampler thread, which has its own file descriptors
  void (*finish)() = nullptr;  // in exit, after the last sample and before the seal
  // On the sampler thread, for slow work that would spoil a sample's time.
  void (*between_samples)() = nullptr;
};

std::span<const Collector> collectors();

}  // namespace hpcdiag::probe

// Registers a Collector through the linker, so that it is there before any constructor has run:
//   HPCDIAG_COLLECTOR kMemory{.sample = sample_memory};
#define HPCDIAG_COLLECTOR                          \
  [[gnu::used, gnu::section("hpcdiag_collectors"), \
    gnu::aligned(8)]] const ::hpcdiag::probe::Collector
