interface Finding {
  rule: string;
  severity: Severity;
  summary: string;
  ranks: string | null;
  site: Site | null;
  source_line: string | null;
  stack: Site[];
  count: number | null;
  cost: { seconds: number | null; bytes: number | null; text: string | null };
  fix: string | null;
  remedy: string | null;
  notes: string[];
  evidence: Record<string, unknown>;
  explained_by: string | null;
  explained_by_index: number | null;
}

interface Excerpt {
  path: string;
  line: number;
  first_line: number;
  lines: string[];
}

/** The plot that bears a finding out, or nothing where the report lacks the data. */
type Proof = (finding: Finding, report: HpcReport) => Child;

interface HpcReport {
  excerpts?: Excerpt[];
  findings: Finding[];
}
