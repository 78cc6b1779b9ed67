interface HpcReport {
  /** Only for a job whose hosts have more than one clock. */
  clocks?: {
    error_s: number | null;
    hosts: { host: string; offset_s: number; error_s: number | null }[];
  };
}
