(() => {
  const OPEN_FINDINGS = 5;

  /**
   * @param {string} summary
   * @param {Node} content
   */
  function disclosure(summary, content) {
    return html("details", { class: "more" }, html("summary", {}, summary), content);
  }

  /** @param {Finding} finding */
  function source({ site, source_line: text }) {
    if (!site) return null;
    const number = html("span", { class: "line-number" }, String(site.line ?? ""));
    return html("div", {}, siteLabel(site), text && html("pre", { class: "source" }, number, code(text.trim())));
  }

  /** @param {Finding} finding */
  function stack({ stack: frames, site }) {
    if (frames.length === 0) return null;
    const items = frames.map((frame) => {
      const blamed = site && formatPlace(frame) === formatPlace(site) && frame.function === site.function;
      return html("li", blamed ? { class: "blamed" } : {}, siteLabel(frame), blamed && " ← this finding");
    });
    return disclosure("Call stack, innermost first", html("ol", { class: "stack", start: 0 }, ...items));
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
   * @param {Finding} finding
   * @param {number} index
   * @param {Child} symptoms
   */
  function findingBlock(finding, index, symptoms) {
    const { rule, severity, summary, ranks, notes, remedy } = finding;
    const link = html("a", { href: `#finding-${index}`, title: "Link to this finding" }, code(rule));
    return html("details", { id: `finding-${index}`, class: `finding card tone-${severity}` },
      html("summary", {}, badge(severity, severity), " ", html("h3", {}, summary), ranks && muted(` (${formatRanks(ranks)})`)),
      html("div", { class: "flow" },
        facts([
          ["Where", source(finding)],
          ["Cost", finding.cost.text],
          ["Fix", finding.fix && html("strong", {}, finding.fix)],
          ["Try", remedy && html("pre", { class: "remedy" }, code(remedy))],
          ["Notes", notes.length > 0 && html("div", {}, ...notes.map((note) => html("p", {}, note)))],
          ["Explains", symptoms],
          ["Details", details(finding)],
          ["Rule", html("span", {}, link, muted(" · more from ", code(`hpcdiag explain ${rule}`)))],
        ])));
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
    render({ findings, verdict }) {
      if (findings.length === 0) return null;
      return verdict.causes.map((cause, position) => {
        const folded = cause.symptoms.map((index) => findingBlock(findings[index], index, null));
        const symptoms = folded.length > 0 && populate(html("div"), { class: "symptoms flow" }, folded);
        const block = findingBlock(findings[cause.finding], cause.finding, symptoms);
        block.open = cause.severity !== "note" && position < OPEN_FINDINGS;
        return block;
      });
    },
  });
})();
