interface FindingIdentity {
  rule: string;
  severity: Severity;
  summary: string;
  /** Ranges, such as "0-3,7". */
  ranks: string | null;
  /** An index in `steps`: where it is worst. Null for a finding about the time between steps. */
  step: number | null;
  /** All steps that have it. */
  steps: number[];
  site: Site | null;
  /** Summed over ranks. */
  count: number | null;
  /** The same in a run with moved lines or another number of ranks. */
  fingerprint: string;
}

interface Finding extends FindingIdentity {
  /** Its ranks in words, and its steps if the job has several. */
  scope: string | null;
  source_line: string | null;
  stack: Site[];
  /** Other places that take part, such as the send that a receive does not fit. */
  related: { label: string; site: Site; source_line: string | null }[];
  /** Whether this is why the job died or stopped. */
  ended_job: boolean;
  /** Of the rank that failed, oldest first. */
  last_calls: { text: string; site: Site }[];
  /** `seconds` is the wall time that the fix is predicted to save. `bytes` is summed over ranks. */
  cost: {
    seconds: number | null;
    bytes: number | null;
    text: string | null;
    /** The bounds of `seconds`, where the recording cannot fix a point. */
    range: { least_s: number; most_s: number } | null;
  };
  fix: string | null;
  /** The edit to the file of `site` that cures it, where the source could be read and followed. */
  patch: { certain: boolean; changes: SourceChange[] } | null;
  /** The step for a user who can change only the input and the launch line. It may equal `fix`. */
  workaround: string | null;
  remedy: string | null;
  /** `remedy` gathers more evidence, and cures nothing. */
  remedy_only_records: boolean;
  notes: string[];
  evidence: { [name: string]: unknown };
  explained_by: string | null;
  explained_by_index: number | null;
}

/** Lines are numbered as before any change. */
interface SourceChange {
  /** The first that is removed, or the one to insert before. */
  line: number;
  removed: string[];
  inserted: string[];
  line_before: string;
}

interface Excerpt {
  path: string;
  line: number;
  first_line: number;
  lines: string[];
}

/** The plot that shows a finding, or nothing where the report lacks the data. */
type FindingPlot = (finding: Finding, report: HpcReport) => Child;

interface HpcReport {
  excerpts?: Excerpt[];
  findings: Finding[];
}
