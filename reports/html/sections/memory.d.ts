interface RankMemory {
  rank: number;
  resident_bytes: XY[];
  anonymous_bytes: XY[];
  live_objects: Series[];
}

interface HpcReport {
  memory: { peak_resident_bytes: number | null; ranks: RankMemory[] };
}
