import { budgetBar } from "../lib/budget_bar.js";
import { badge, code, facts, html, meter, muted, populate, siteLabel } from "../lib/dom.js";
import { formatBytes, formatCount, formatPercent, formatSeconds } from "../lib/format.js";
import { registerSection } from "../lib/sections.js";
import { hasSeveralSteps, stepLabel } from "../lib/steps.js";

const LISTED_CAUSES = 4;
const DANGEROUS_BYTES = 1e8;
const TONES = { error: "error", warning: "warning", inconclusive: "warning", partial: "note", clean: "good" };

/** @param {string[]} items */
function bullets(items) {
  return populate(html("ul"), {}, items.map((item) => html("li", {}, item)));
}

/**
 * The headline then says that the job failed or was stopped, and nothing else is missing.
 * @param {HpcReport} report
 */
function endingExplainsAll({ run, findings, verdict }) {
  return run.problems.length === 1 &&
    (findings.some((finding) => finding.ended_job) || verdict.text.includes(run.problems[0].slice(1)));
}

/** @param {HpcReport["run"]} run */
function incompleteBanner(run) {
  return html("div", { id: "incomplete", class: "card tone-warning" },
    html("strong", {}, "▲ Incomplete run: faults may have gone unseen"),
    run.problems.length > 0 && bullets(run.problems));
}

/**
 * Why the job failed comes first. Then errors, since a wrong program is not worth speeding up; then memory that may end the job.
 * @param {HpcReport} report
 */
function rankedCauses({ verdict, findings }) {
  const keys = (/** @type {Cause} */ { severity, finding, symptoms }) => {
    const { seconds, bytes } = findings[finding].cost;
    const endedJob = [finding, ...symptoms].some((index) => findings[index].ended_job);
    return [Number(endedJob), Number(severity === "error"), Number(seconds === null && (bytes ?? 0) >= DANGEROUS_BYTES), seconds ?? 0, bytes ?? 0];
  };
  return verdict.causes.filter((cause) => cause.severity !== "note").sort((a, b) => {
    const [first, second] = [keys(a), keys(b)];
    return second.map((key, at) => key - first[at]).find(Boolean) ?? 0;
  });
}

/**
 * @param {Finding} finding
 * @param {number | null} wall
 */
function saving({ cost, rule }, wall) {
  if (cost.seconds) {
    const bounds = cost.range ? [cost.range.least_s, cost.range.most_s] : [cost.seconds];
    const amount = [...new Set(bounds.map((seconds) => formatSeconds(seconds)))].join(" to ");
    return html("div", { class: "saving" }, html("strong", {}, `${rule === "unexplained-time" ? "up to" : "saves"} ${amount}`),
      wall !== null && cost.seconds <= wall && html("div", {}, meter(cost.seconds / wall), muted(`${formatPercent(cost.seconds / wall)} of the run`)));
  }
  return cost.bytes ? html("div", { class: "saving" }, html("strong", {}, formatBytes(cost.bytes)), html("div", {}, muted("over all ranks"))) : null;
}

/** @param {HpcReport} report */
function fixes(report) {
  const causes = rankedCauses(report);
  const items = causes.slice(0, LISTED_CAUSES).map(({ finding: index, severity }) => {
    const finding = report.findings[index];
    return html("li", { class: `tone-${severity}` },
      html("div", {},
        html("a", { href: `#finding-${index}` }, finding.summary),
        html("p", {}, badge(severity, severity), finding.site && html("span", {}, " ", siteLabel(finding.site)),
          hasSeveralSteps(report) && finding.scope && muted(` (${finding.scope})`)),
        finding.fix && html("p", { class: "advice muted" }, finding.fix)),
      saving(finding, report.run.wall_s));
  });
  const more = causes.length - items.length;
  return items.length > 0 && html("div", {},
    html("h2", {}, items.length > 1 ? "Fix these first" : "What to fix"),
    html("ol", { class: "fixes" }, ...items),
    more > 0 && html("a", { href: "#findings" }, `and ${formatCount(more)} more`));
}

/** @param {HpcReport} report */
function whatWasChecked({ rules, verdict, findings }) {
  /** @type {[RuleOutcome["status"], Tone, string][]} */
  const statuses = [["passed", "good", "passed"], ["not-evaluated", "warning", "not judged"], ["not-applicable", "muted", "not applicable"]];
  const counts = statuses.flatMap(([status, tone, word]) => {
    const count = rules.filter((rule) => rule.status === status).length;
    return count > 0 ? [badge(tone, `${count} ${word}`), " "] : [];
  });
  const notes = verdict.causes.slice(0, LISTED_CAUSES).map(({ finding }) =>
    html("li", {}, badge("note", "note"), html("a", { href: `#finding-${finding}` }, findings[finding].summary)));
  return html("div", {},
    html("h2", {}, "What was checked"),
    html("ul", { class: "checked" }, html("li", {}, ...counts, html("a", { href: "#rules" }, "See the rules")), ...notes));
}

/**
 * How well the run used what it had, most useful figure first.
 * @param {HpcReport} report
 * @returns {[name: string, fraction: number | null, meaning: string][]}
 */
function measures({ efficiency, gpu }) {
  const total = (/** @type {(device: GpuDevice) => number} */ part) => gpu.devices.reduce((sum, it) => sum + part(it), 0);
  const span = total((device) => device.span_ns);
  return [
    ["Parallel efficiency", efficiency.parallel, "of the ranks' time was spent outside MPI"],
    ["Load balance", efficiency.load_balance, "mean work over the busiest rank's"],
    ["Communication", efficiency.communication, "the busiest rank's share of time outside MPI"],
    ["GPU busy", span > 0 ? total((device) => device.busy_ns) / span : null, "of the time, a kernel was running"],
  ];
}

/** @param {HpcReport} report */
function efficiencyPanel(report) {
  const rows = measures(report).flatMap(([name, fraction, meaning]) => (typeof fraction !== "number" ? [] : [
    html("div", { class: "measure" }, html("span", {}, name), html("strong", {}, formatPercent(fraction)), meter(fraction), muted(meaning))]));
  const title = hasSeveralSteps(report) ? `Efficiency of ${stepLabel(report, report.detailed_step ?? 0)}` : "Efficiency";
  return rows.length > 0 && html("div", { class: "measures" }, html("h2", {}, title), ...rows);
}

/** @param {HpcReport} report */
function runFacts(report) {
  const { run, memory, verdict } = report;
  return facts([
    hasSeveralSteps(report) ? ["Steps", formatCount(report.steps.length)] : ["Ranks", formatCount(run.ranks)],
    ["Hosts", formatCount(run.hosts)],
    ["Wall time", run.wall_s === null ? "unknown" : formatSeconds(run.wall_s)],
    ["Largest rank", memory.peak_resident_bytes !== null && formatBytes(memory.peak_resident_bytes)],
    ["Exit status", String(run.exit_status ?? "unknown")],
    ["Check", verdict.check.result],
    ["MPI library", run.mpi_library && html("span", { title: run.mpi_library }, run.mpi_library.split(",")[0])],
    ["Transport", run.transport],
  ], "figures");
}

registerSection({
  id: "verdict",
  order: 10,
  coversJob: true,
  render(report) {
    const { run, verdict, cpu } = report;
    const notes = cpu.crowded_out ? [...run.notes, cpu.crowded_out] : run.notes;
    document.title = `hpcdiag: ${run.command_line ?? "report"}`;
    return [
      !run.complete && !endingExplainsAll(report) && incompleteBanner(run),
      html("div", { class: `card tone-${TONES[verdict.status]}` },
        html("h1", {}, verdict.text[0].toUpperCase() + verdict.text.slice(1)),
        run.complete && verdict.check.result === "inconclusive" && verdict.check.reasons.length > 1 && bullets(verdict.check.reasons),
        run.command_line && html("pre", { class: "command", tabindex: 0 }, code(run.command_line)),
        report.budget && budgetBar(report.budget),
        html("div", { class: "answer" }, fixes(report) || whatWasChecked(report), efficiencyPanel(report)),
        runFacts(report),
        notes.length > 0 && html("div", { class: "muted" }, bullets(notes))),
    ];
  },
});
