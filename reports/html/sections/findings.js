import { badge, code, copyButton, disclosure, facts, html, muted, populate, siteLabel } from "../lib/dom.js";
import { formatBytes, formatCount, formatPlace, formatSeconds, THREE_DIGITS } from "../lib/format.js";
import { findingPlots, guarded, registerSection } from "../lib/sections.js";
import { reportOfStep } from "../lib/steps.js";

const OPEN_FINDINGS = 3;

/**
 * @param {{site: Site | null, source_line: string | null}} place
 * @param {Excerpt[]} excerpts
 */
function source({ site, source_line: text }, excerpts) {
  if (!site) return null;
  const excerpt = excerpts.find(({ path, line }) => path === site.path && line === site.line);
  const first = excerpt?.first_line ?? site.line ?? 0;
  const lines = excerpt?.lines ?? (text ? [text] : []);
  const indent = Math.min(...lines.map((line) => line.search(/\S/)).filter((column) => column >= 0));
  const rows = lines.map((line, at) =>
    html(first + at === site.line ? "mark" : "span", {}, html("span", { class: "line-number" }, String(first + at)), code(line.slice(indent))));
  return html("div", {}, siteLabel(site), rows.length > 0 && html("pre", { class: "source" }, ...rows));
}

/** @param {Finding} finding */
function patch({ patch: edit }) {
  if (!edit) return null;
  /** @type {(tag: "span" | "del" | "ins", label: string, text: string) => HTMLElement} */
  const row = (tag, label, text) => html(tag, {}, html("span", { class: "line-number" }, label), code(text));
  let unshown = 1;
  const rows = edit.changes.flatMap(({ line, removed, inserted, line_before: before }) => {
    const context = removed.length === 0 && line > unshown ? [row("span", `${line - 1}  `, before)] : [];
    unshown = line + removed.length;
    return [...context, ...removed.map((text, at) => row("del", `${line + at} −`, text)), ...inserted.map((text) => row("ins", "+", text))];
  });
  return html("div", {}, html("pre", { class: "source patch" }, ...rows), !edit.certain && muted("Check that it suits the rest of the program."));
}

/** @param {Finding} finding */
function remedyBlock({ remedy, remedy_only_records: onlyRecords }) {
  return remedy && html("div", {},
    html("div", { class: "remedy" }, html("pre", {}, code(remedy)), copyButton("Copy", () => remedy)),
    onlyRecords && muted("This cures nothing: it only gathers more evidence."));
}

/** @param {Finding} finding */
function related({ related: places }) {
  return places.length > 0 &&
    html("div", { class: "flow" }, ...places.map((place) => html("div", {}, html("p", {}, place.label), source(place, []))));
}

/** @param {Finding} finding */
function lastCalls({ last_calls: calls }) {
  return calls.length > 0 && html("ol", { class: "stack" }, ...calls.map(({ text, site }) => html("li", {}, text, " at ", siteLabel(site))));
}

/** @param {Finding} finding */
function stack({ stack: frames, site, ended_job: endedJob }) {
  if (frames.length === 0) return null;
  const items = frames.map((frame) => {
    const blamed = site && formatPlace(frame) === formatPlace(site) && frame.function === site.function;
    return html("li", blamed ? { class: "blamed" } : {}, siteLabel(frame), blamed && " ← this finding");
  });
  const list = disclosure("Call stack, innermost first", html("ol", { class: "stack", start: 0 }, ...items));
  list.open = endedJob;
  return list;
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function evidenceText(name, value) {
  if (value === null) return "unknown";
  if (typeof value === "string") return value;
  if (typeof value !== "number") return JSON.stringify(value);
  if (name.endsWith("bytes")) return formatBytes(value);
  if (name.endsWith("bytes_per_s")) return `${formatBytes(value)}/s`;
  if (name.endsWith("_s") && !name.endsWith("_per_s")) return formatSeconds(value);
  return Number.isInteger(value) ? formatCount(value) : THREE_DIGITS.format(value);
}

/** @param {Finding} finding */
function evidence(finding) {
  const entries = Object.entries(finding.evidence);
  if (finding.count !== null) entries.unshift(["count", finding.count]);
  return entries.length > 0 &&
    disclosure("Evidence", facts(entries.map(([name, value]) => [name, evidenceText(name, value)])));
}

/**
 * Filled when the finding first opens, since most never do.
 * @param {HTMLDetailsElement} block
 * @param {Finding} finding
 * @param {HpcReport} report
 */
function findingPlot(block, finding, report) {
  const place = html("div", { class: "finding-plot flow" });
  block.addEventListener("toggle", () => {
    if (!block.open || place.firstChild) return;
    const own = reportOfStep(report, finding.step);
    if (!own) return;
    for (const draw of findingPlots.get(finding.rule) ?? []) populate(place, {}, guarded(() => [draw(finding, own)]));
  });
  return place;
}

/**
 * @param {HpcReport} report
 * @param {number} index
 * @param {Child} symptoms
 */
function findingBlock(report, index, symptoms) {
  const finding = report.findings[index];
  const { rule, severity, summary, scope, notes } = finding;
  const id = `finding-${index}`;
  const block = html("details", { id, class: `finding card tone-${severity}` });
  return populate(block, {}, [
    html("summary", {}, badge(severity, severity), " ", html("h3", {}, summary), scope && muted(` (${scope})`)),
    html("div", { class: "flow" },
      facts([
        ["Where", source(finding, report.excerpts ?? [])],
        ["Also", related(finding)],
        ["Last MPI calls", lastCalls(finding)],
        ["Cost", finding.cost.text],
        ["Fix", finding.fix && html("strong", {}, finding.fix)],
        ["Edit", patch(finding)],
        ["Workaround", finding.workaround !== finding.fix && finding.workaround],
        ["Try", remedyBlock(finding)],
        ["Notes", notes.length > 0 && html("div", {}, ...notes.map((note) => html("p", {}, note)))],
      ]),
      findingPlot(block, finding, report),
      facts([["Explains", symptoms], ["Details", details(finding)]]),
      html("p", { class: "finding-foot" },
        html("span", {}, html("a", { href: `#${id}`, title: "Link to this finding" }, code(rule)), muted(" · more from ", code(`hpcdiag explain ${rule}`))),
        copyButton("Copy link", () => new URL(`#${id}`, location.href).href))),
  ]);
}

/** @param {Finding} finding */
function details(finding) {
  const parts = [stack(finding), evidence(finding)];
  return parts.some(Boolean) && html("div", {}, ...parts);
}

registerSection({
  id: "findings",
  title: "Findings",
  order: 30,
  coversJob: true,
  render(report) {
    const { findings, verdict } = report;
    if (findings.length === 0) return null;
    return verdict.causes.map((cause, position) => {
      const folded = cause.symptoms.map((index) => findingBlock(report, index, null));
      const symptoms = folded.length > 0 && populate(html("div"), { class: "symptoms flow" }, folded);
      const block = findingBlock(report, cause.finding, symptoms);
      block.open = cause.severity !== "note" && position < OPEN_FINDINGS;
      return block;
    });
  },
});
