interface ThreadStack {
  doing: "mpi" | "computing" | "asleep" | "lock" | "thread" | "file" | "child" | "socket" | "blocked";
  /** The same in words. */
  text: string;
  /** Null for a thread in MPI. */
  main_thread: boolean | null;
  /** The library function that the first line calls. */
  callee: string | null;
  /** The user's line, then its callers as far as they are known. */
  stack: Site[];
}

/** Ranks that do the same thing with the same stack. `hpcdiag status` writes these too. */
interface RankGroup {
  ranks: string;
  activity: "in-call" | "polling" | "outside-mpi" | "finalized" | "exited" | "aborted" | "unseen";
  /** Outside MPI, the latest call. */
  call: string | null;
  site: Site | null;
  /** In that call, or since it. */
  shortest_s: number | null;
  longest_s: number | null;
  /** This and the next three are filled in only by `hpcdiag status`. */
  waits_for: string | null;
  first_ranks: { rank: number; waits_for: string | null }[];
  any_will_do: boolean;
  may_be_moving: boolean;
  other_thread_active: boolean;
  in_callback: boolean;
  silent: boolean;
  /** The ranks in MPI wait for these. */
  awaited: boolean;
  text: string;
  /** The thread that says most, and perhaps one that it waits for or that waits for it. */
  threads: ThreadStack[];
}

interface HpcReport {
  /** Where the ranks were. Null unless the job was stopped, was killed as a whole, or still runs. */
  stack_groups: {
    text: string;
    stopped_by: string | null;
    progress: {
      state: "advancing" | "stalled" | "unknown";
      /** Since any rank finished an MPI call. */
      quiet_s: number | null;
      text: string | null;
      reason: string | null;
    };
    /** At most 200. */
    groups: RankGroup[];
    /** The ranks of the groups that were left out. */
    elsewhere: string | null;
  } | null;
}
