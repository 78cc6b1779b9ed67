interface GpuActivity {
  name: string;
  count: number;
  total_ns: number;
}

interface GpuTimeline {
  lanes: { title: string; blocks: LaneBlock[] }[];
  names: string[];
  streams_left_out: number;
}

interface GpuDevice {
  rank: number;
  device: number;
  name: string | null;
  uuid: string | null;
  streams: number;
  kernels: number;
  copies: number;
  copied_bytes: number;
  memsets: number;
  span_ns: number;
  busy_ns: number;
  overlap_ns: number;
  saturated: number | null;
  idle: {
    total_ns: number;
    mpi_ns: number | null;
    file_io_ns: number | null;
    cuda_ns: number;
    own_work_ns: number;
    queued_ns: number;
    ranges: GpuActivity[];
  };
  cut: { start_ns: number; length_ns: number } | null;
  longest_kernels: GpuActivity[];
  timeline: GpuTimeline | null;
}

interface HpcReport {
  gpu: { devices: GpuDevice[]; dropped_records: number; not_recorded: string | null };
}
