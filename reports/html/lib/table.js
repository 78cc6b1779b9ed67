/**
 * A table that sorts by the columns that have a key, and shows `limit` rows until asked for all.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {number} limit
 */
function dataTable(columns, rows, limit = Infinity) {
  const sorted = [...rows];
  const body = html("tbody");
  const showAll = html("button", { type: "button" }, `Show all ${formatCount(rows.length)}`);
  const headers = columns.map(header);

  /** @param {Column<Row>} column */
  function alignment(column) {
    return { class: column.numeric ? "numeric" : "" };
  }

  function draw() {
    body.replaceChildren();
    for (const row of sorted.slice(0, limit)) {
      body.append(html("tr", {}, ...columns.map((it) => html("td", alignment(it), it.cell(row)))));
    }
    showAll.hidden = sorted.length <= limit;
  }

  /** @param {Column<Row>} column */
  function header(column) {
    const cell = html("th", { scope: "col", ...alignment(column) });
    const key = column.key;
    if (!key) return populate(cell, {}, [column.title]);
    const button = html("button", { type: "button" }, column.title);
    button.addEventListener("click", () => {
      const current = cell.getAttribute("aria-sort");
      const descending = current ? current === "ascending" : Boolean(column.numeric);
      for (const other of headers) other.removeAttribute("aria-sort");
      cell.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const sign = descending ? -1 : 1;
      sorted.sort((a, b) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
      draw();
    });
    return populate(cell, {}, [button]);
  }

  showAll.addEventListener("click", () => {
    limit = Infinity;
    draw();
  });
  draw();
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...headers)), body);
  return html("div", { class: "table" }, table, showAll);
}
