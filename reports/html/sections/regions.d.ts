interface RegionTotals {
  name: string;
  path: string[];
  site: Site | null;
  ranks: string;
  passes: number;
  seconds: number;
  longest_rank_seconds: number;
  mpi_seconds: number;
  efficiency: { parallel: number; load_balance: number; communication: number } | null;
  unreleased: { requests: number | null; handles: number | null; bytes: number | null };
}

interface UnbalancedRegion {
  kind: "stray-end" | "closed-by-outer" | "never-ended";
  name: string;
  site: Site | null;
  ranks: string;
  count: number;
  message: string;
}

interface HpcReport {
  regions?: {
    list: RegionTotals[];
    has_more: boolean;
    bytes_sampled: boolean;
    warnings: UnbalancedRegion[];
  };
}
