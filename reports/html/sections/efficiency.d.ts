interface TimeSplit {
  computing_s: number;
  waiting_s: number;
  transfer_s: number;
  io_s: number;
}

interface RanksTime {
  ranks: string;
  count: number;
  by_design: boolean;
  split: TimeSplit;
}

interface RegionTime {
  name: string;
  seconds: number;
  parallel: number;
  load_balance: number;
  communication: number;
  split: TimeSplit;
}

interface HpcReport {
  efficiency: {
    parallel: number | null;
    load_balance: number | null;
    communication: number | null;
    runtime_s: number | null;
    split: TimeSplit | null;
    ranks: RanksTime[];
    regions: RegionTime[];
  };
  traffic: {
    groups: string[];
    cells: [from: number, to: number, messages: number, bytes: number][];
    other_messages: number;
    other_bytes: number;
  };
}
