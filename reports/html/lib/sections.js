// Draws the sections that have registered, in their order.

/** @type {PageSection[]} */
const pageSections = [];

/** @param {PageSection} section */
function registerSection(section) {
  pageSections.push(section);
}

/**
 * @param {PageSection} section
 * @param {HpcReport} report
 */
function sectionContent(section, report) {
  try {
    return section.render(report);
  } catch (error) {
    // One broken section must not hide the others, or pass for an empty one.
    return [html("p", { class: "card tone-error render-failure" }, `This section could not be drawn: ${error}`)];
  }
}

/** Opens whatever the address points into, and scrolls to it. */
function revealAnchor() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target?.scrollIntoView();
}

document.addEventListener("DOMContentLoaded", () => {
  const report = JSON.parse(document.getElementById("report-data")?.textContent ?? "");
  for (const section of pageSections.sort((a, b) => a.order - b.order)) {
    const content = sectionContent(section, report);
    if (!content) continue;
    const { id, title } = section;
    const body = populate(html("div"), { class: "flow" }, content);
    document.querySelector("main")?.append(html("section", { id }, title ? html("h2", {}, title) : null, body));
    if (title) document.querySelector("nav")?.append(html("a", { href: `#${id}` }, title));
  }
  revealAnchor();
  window.addEventListener("hashchange", revealAnchor);
});
