interface RankTimeline {
  rank: number;
  start_ns: number;
  end_ns: number;
  skipped: number;
  names: string[];
  lanes: { title: string; blocks: LaneBlock[]; cut: XY | null }[];
  lanes_left_out: number;
}

interface JobTimeline {
  ranks: RankTimeline[];
  recorded_ranks: number;
  clock_error_s: number | null;
}

interface HpcReport {
  /** Only in the data of the HTML report. */
  timeline?: JobTimeline;
}
