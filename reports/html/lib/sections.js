// Draws the sections that have registered, in their order.

/** @type {PageSection[]} */
const pageSections = [];

/** @type {Map<string, Proof[]>} */
const proofs = new Map();

/** @param {PageSection} section */
function registerSection(section) {
  pageSections.push(section);
}

/**
 * Adds a plot that a finding of these rules opens to.
 * @param {string[]} rules
 * @param {Proof} proof
 */
function registerProof(rules, proof) {
  for (const rule of rules) proofs.set(rule, [...proofs.get(rule) ?? [], proof]);
}

/**
 * One broken part must not hide the others, or pass for an empty one.
 * @template Content
 * @param {() => Content} render
 */
function guarded(render) {
  try {
    return render();
  } catch (error) {
    return [html("p", { class: "card tone-error" }, `This part could not be drawn: ${error}`)];
  }
}

/** Opens whatever the address points into, and scrolls to it. */
function revealAnchor() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target?.scrollIntoView();
  target?.querySelector(":scope > summary")?.closest("summary")?.focus({ preventScroll: true });
}

document.addEventListener("DOMContentLoaded", () => {
  const report = JSON.parse(document.getElementById("report-data")?.textContent ?? "");
  for (const section of pageSections.sort((a, b) => a.order - b.order)) {
    const content = guarded(() => section.render(report));
    if (!content) continue;
    const { id, title } = section;
    const body = populate(html("div"), { class: "flow" }, content);
    document.querySelector("main")?.append(html("section", { id }, title ? html("h2", {}, title) : null, body));
    if (title) document.querySelector("nav")?.append(html("a", { href: `#${id}` }, title));
  }
  repaintAll();
  revealAnchor();
  window.addEventListener("hashchange", revealAnchor);
  // A link to the place that the address already names changes no hash.
  document.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("a")?.hash === location.hash) revealAnchor();
  });
});
