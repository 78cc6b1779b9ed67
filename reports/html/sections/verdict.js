(() => {
  const LISTED_CAUSES = 5;
  const TONES = { error: "error", warning: "warning", inconclusive: "warning", partial: "note", clean: "good" };

  /** @param {string[]} items */
  function bullets(items) {
    return populate(html("ul"), {}, items.map((item) => html("li", {}, item)));
  }

  /** @param {HpcReport["run"]} run */
  function incompleteBanner(run) {
    return html("div", { id: "incomplete", class: "card tone-warning flow" },
      html("h2", {}, "▲ Incomplete run: faults may have gone unseen"),
      run.problems.length > 0 && bullets(run.problems));
  }

  /** @param {HpcReport} report */
  function worstCauses({ verdict, findings }) {
    const causes = verdict.causes.filter((cause) => cause.severity !== "note").slice(0, LISTED_CAUSES);
    const items = causes.map(({ finding: index }) => {
      const { severity, summary, site } = findings[index];
      const link = html("a", { href: `#finding-${index}` }, summary);
      return html("li", {}, badge(severity, severity), html("span", {}, link, site && muted(" at ", code(formatPlace(site)))));
    });
    return items.length > 0 && html("ol", { class: "worst" }, ...items);
  }

  /** @param {HpcReport["run"]} run */
  function runFacts(run) {
    return facts([
      ["Ranks", formatCount(run.ranks)],
      ["Hosts", formatCount(run.hosts)],
      ["Wall time", run.wall_s === null ? "unknown" : formatSeconds(run.wall_s)],
      ["Exit status", String(run.exit_status ?? "unknown")],
      ["MPI library", run.mpi_library && html("span", { title: run.mpi_library }, run.mpi_library.split(",")[0])],
    ], "figures");
  }

  registerSection({
    id: "verdict",
    order: 10,
    render(report) {
      const { run, verdict } = report;
      const tone = TONES[verdict.status];
      document.title = `hpcdiag: ${run.command_line ?? "report"}`;
      return [
        !run.complete && incompleteBanner(run),
        html("div", { class: `card tone-${tone} flow` },
          html("h1", {}, verdict.text),
          worstCauses(report),
          run.command_line && html("pre", {}, code(run.command_line)),
          runFacts(run),
          run.notes.length > 0 && muted(bullets(run.notes))),
      ];
    },
  });
})();
