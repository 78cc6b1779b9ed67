// What the parts of the plug-in share.
#pragma once

#include "libprobe/cuda/cupti_library.hpp"
#include "libprobe/gpu/recorder.hpp"

namespace hpcdiag::probe::cuda {

extern const gpu::Recorder* recorder;

// plugin.cpp: the job's first real use of the GPU starts the flushing.
void begin_use();
void flush_before_reset();

// api_calls.cpp
CUptiResult enable_api_callbacks(CUpti_SubscriberHandle subscriber);
void on_api_call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& data);
uint64_t kernels_launched();  // each of which owes a record

// buffers.cpp
CUptiResult register_buffers();
void count_dropped_records();
uint64_t records_dropped();

// records.cpp
void set_clock_offset(int64_t cupti_to_ours_ns);
void read_records(uint8_t* buffer, size_t valid_bytes);
uint64_t kernels_delivered();  // with or without times
bool saw_device_and_context();

}  // namespace hpcdiag::probe::cuda
