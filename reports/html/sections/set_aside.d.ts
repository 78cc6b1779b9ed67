interface SetAsideFinding {
  rule: string;
  severity: "error" | "warning" | "note";
  summary: string;
  reason: string;
}

interface HpcReport {
  set_aside: SetAsideFinding[];
  unused_suppressions: string[];
}
