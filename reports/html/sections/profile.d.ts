interface HotFunction {
  function: string | null;
  file: string | null;
  library: string;
  seconds: number;
}

/** Depth, function, library and seconds. Its callees follow it. */
type FlameFrame = [number, string | null, string, number];

interface StackProfile {
  samples: number;
  sampled_seconds: number;
  cpu_seconds: number;
  cost_seconds: number;
  functions: HotFunction[];
  ranks: { rank: number; seconds: number; functions: HotFunction[] }[];
  frames: FlameFrame[];
  notes: string[];
}

interface MessageTime {
  bytes: number;
  calls: number;
  seconds: number;
  raw_seconds: number | null;
}

interface HpcReport {
  profile: StackProfile | null;
  latency: {
    job: MessageTime[];
    calibration: { launcher: string; mpi_library: string; hosts: number; points: { bytes: number; seconds: number }[] } | null;
  };
}
