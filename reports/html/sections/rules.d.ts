interface RuleOutcome {
  rule: string;
  family: string;
  status: "found" | "not-evaluated" | "passed" | "not-applicable";
  reason: string | null;
}

interface HpcReport {
  rules: RuleOutcome[];
}
