interface ThreadPool {
  creator: string;
  threads: number;
  cpu_s: number;
  delay_s: number;
  spin_s: number;
  involuntary_switches: number;
}

interface CoreCell {
  package: number;
  numa_node: number;
  cpus: string;
  hardware_threads: number;
  available: boolean;
  threads: number;
  ranks: string;
}

interface RankPlace {
  rank: number;
  busy_threads: number;
  cpus: string;
  pools: ThreadPool[];
}

interface CoreLayout {
  hosts: string[];
  ranks: string;
  hardware: string | null;
  simulated: boolean;
  quota_cpus: number | null;
  cores: CoreCell[];
  place_count: number;
  places: RankPlace[];
  /** Seconds, then threads: runnable, running, spinning. */
  load: number[][];
}

interface RankCpu {
  rank: number;
  cpu_s: number;
  delay_s: number;
  involuntary_switches: number;
  ipc: number | null;
  counters: { [name: string]: number };
}

interface ThreadHistory extends ThreadPool {
  rank: number;
  tid: number;
  cpus: string | null;
  /** Seconds, then running totals: CPU time, time queued, involuntary switches. */
  history: number[][];
}

interface OpenMpRegion {
  site: Site;
  ranks: string;
  count: number;
  smallest_team: number;
  largest_team: number;
  seconds: number;
  has_tasks: boolean;
  barrier_wait_s: number[] | null;
}

interface HpcReport {
  cpu: {
    layout_count: number;
    layouts: CoreLayout[];
    /** Says so if other programs took the cores that the job needed. */
    crowded_out: string | null;
    ranks: RankCpu[];
    threads: ThreadHistory[];
    counters: { name: string; value: number | null; unavailable: string | null }[];
    variables: { [name: string]: string };
  };
  openmp: {
    region_count: number;
    regions: OpenMpRegion[];
    team_size_changes: { site: Site; threads: number; count: number }[];
  };
}
