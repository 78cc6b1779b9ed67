interface RankMemory {
  rank: number;
  resident_bytes: XY[];
  anonymous_bytes: XY[];
  live_objects: Series[];
}

interface RankHeap {
  rank: number;
  owners: Series[];
}

interface HeapHolder {
  site: Site;
  owner: "application" | "library" | "mpi";
  library: string | null;
  call: string | null;
  bytes: number;
}

interface HeapSummary {
  mode: "sampled" | "exact";
  peak_live_bytes: number;
  ranks: RankHeap[];
  holders: HeapHolder[];
}

/** Of the rank that grew most after warm-up. */
interface RankGrowth {
  rank: number;
  bytes: number;
  resident_bytes: number;
  cause: "none" | "levelled-off" | "first-touch" | "unknown" | "allocations" | "fragmentation" | "unfollowed";
}

interface HpcReport {
  memory: { peak_resident_bytes: number | null; ranks: RankMemory[]; growth: RankGrowth | null; heap: HeapSummary | null };
}
