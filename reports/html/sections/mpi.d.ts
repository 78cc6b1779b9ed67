interface CallTotals {
  function: string;
  count: number;
  bytes: number;
  seconds: number;
}

interface SizeBin {
  min_bytes: number;
  max_bytes: number;
  count: number;
}

interface CallSite extends CallTotals {
  site: Site;
  ranks: string | null;
  sizes: SizeBin[];
}

interface HpcReport {
  mpi: {
    rank_seconds: number | null;
    mpi_seconds: number | null;
    calls: CallTotals[];
    sites: CallSite[];
  };
}
