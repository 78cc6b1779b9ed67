// Lines or stacked areas, drawn by uPlot. The legend reads off the values under the pointer, or at
// the place that the arrow keys move to.

const PLOT_HEIGHT = 250;
// So that one request coming and going does not fill the plot.
const LEAST_Y_RANGE = { bytes: 10, count: 4, seconds: 1e-9, fraction: 1 };
const MOST_MARKERS = 40;
const TABLE_ROWS = 12;
// Series differ in their dashes as well as their colours.
const SERIES_DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3], [14, 4], [4, 6], [9, 3, 2, 3, 2, 3]];

/**
 * The value on the line through `points` at `x`, or null beyond its ends.
 * @param {XY[]} points
 * @param {number} x
 * @param {boolean} stepped each value holds until the next
 */
function valueAt(points, x, stepped = false) {
  let [low, high] = [0, points.length - 1];
  if (high < 0 || x < points[low][0] || x > points[high][0]) return null;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (points[middle][0] <= x) low = middle;
    else high = middle;
  }
  const [[x0, y0], [x1, y1]] = [points[low], points[high]];
  if (x === x1) return y1;
  return stepped ? y0 : y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}

/**
 * Each series' height at every x: in a stacked plot, on top of those before it.
 * @param {CurveOptions} options
 * @param {number[]} xs
 */
function plotHeights({ series, stacked, stepped }, xs) {
  let pile = xs.map(() => 0);
  return series.map(({ points, overlaid }) => {
    const values = xs.map((x) => valueAt(points, x, stepped));
    return stacked && !overlaid ? (pile = pile.map((below, at) => below + (values[at] ?? 0))) : values;
  });
}

/**
 * @param {string} title
 * @param {Quantity} quantity
 * @param {number} largest
 * @returns {import("uplot").Axis}
 */
function linearAxis(title, quantity, largest) {
  const [unit, size] = unitFor(largest || 1, UNITS[quantity]);
  let ticks = roundTicks(0, 1, 1);
  return {
    label: unit ? `${title} (${unit})` : title,
    splits(_, __, from, to) {
      ticks = roundTicks(from / size, to / size, 6, size === UNITS[quantity][0][1] ? 1 : 0);
      return ticks.values.map((value) => value * size);
    },
    values: (_, values) => values.map((value) => ticks.text(value / size)),
  };
}

/**
 * @param {string} title
 * @param {Quantity} quantity
 * @returns {import("uplot").Axis}
 */
function logAxis(title, quantity) {
  return {
    label: title,
    splits(_, __, from, to) {
      const first = Math.ceil(Math.log10(from) - 1e-9);
      return Array.from({ length: Math.floor(Math.log10(to) + 1e-9) - first + 1 }, (_, index) => 10 ** (first + index));
    },
    filter: (_, values) => values,
    values: (_, values) => values.map((value) => FORMATS[quantity](value).replace(".0", "")),
  };
}

/**
 * @param {CurveOptions} options
 * @param {number[]} xs
 * @param {(number | null)[][]} heights
 * @returns {Omit<import("uplot").Options, "width">}
 */
function plotLayout(options, xs, heights) {
  const { series, stacked, stepped, logX, logY } = options;
  const highest = heights.flat().reduce((/** @type {number} */ max, y) => Math.max(max, y ?? 0), LEAST_Y_RANGE[options.yUnit]);
  const lastX = xs[xs.length - 1];
  const look = { stroke: () => themeColour("muted"), font: CANVAS_FONT, labelFont: CANVAS_FONT, labelSize: 20, ticks: { show: false } };
  const grid = { stroke: () => themeColour("line"), width: 1 };
  const piled = series.flatMap(({ overlaid }, index) => (stacked && !overlaid ? [index] : []));
  const shade = (/** @type {number} */ index) => () => `${seriesPaint(index)}40`;
  return {
    height: PLOT_HEIGHT,
    padding: [10, 22, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { size: 7 } },
    scales: {
      x: { time: false, distr: logX ? 3 : 1, range: (_, from, to) => (logX ? [from, Math.max(to, 1.01 * from)] : [from === xs[0] ? 0 : from, to || 1]) },
      y: logY ? { distr: 3 } : { range: [0, 1.06 * highest] },
    },
    axes: [
      { ...look, ...(logX ? logAxis : linearAxis)(options.xTitle, options.xUnit, lastX), size: 26, grid: { ...grid, show: Boolean(logX) } },
      { ...look, ...(logY ? logAxis : linearAxis)(options.yTitle, options.yUnit, highest), size: 54, grid },
    ],
    bands: piled.slice(1).map((index, below) => ({ series: [index + 1, piled[below] + 1], fill: shade(index) })),
    series: [{}, ...series.map(({ points }, index) => ({
      width: 2,
      stroke: () => seriesPaint(index),
      dash: SERIES_DASHES[index % SERIES_DASHES.length].map((length) => length * devicePixelRatio),
      ...(index === piled[0] && { fill: shade(index) }),
      ...(stepped && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
      points: {
        show: false,
        size: 5,
        fill: () => seriesPaint(index),
        filter: () => (logX && points.length <= MOST_MARKERS ? points : points.slice(-1)).map(([x]) => xs.indexOf(x)),
      },
    }))],
  };
}

/** @param {CurveOptions} options */
function plotLegend({ series, xUnit, yUnit, stepped }) {
  const where = muted();
  const values = series.map(() => html("strong"));
  const entries = series.map(({ name }, index) => {
    const dashes = SERIES_DASHES[index % SERIES_DASHES.length].join(" ") || "none";
    const line = svg("line", { x2: 26, y1: 4, y2: 4, stroke: seriesColour(index), "stroke-width": 2, "stroke-dasharray": dashes });
    return html("span", {}, svg("svg", { width: 26, height: 8, "aria-hidden": "true" }, line), `${name}:`, values[index]);
  });
  /** @param {number | null} x null for each series' last value */
  function readOff(x) {
    where.textContent = x === null ? "Last sample" : `At ${FORMATS[xUnit](x)}`;
    series.forEach(({ points }, index) => {
      const value = valueAt(points, x ?? points[points.length - 1][0], stepped);
      values[index].textContent = value === null ? "–" : FORMATS[yUnit](value);
    });
  }
  readOff(null);
  return { element: html("figcaption", { class: "legend" }, where, ...entries), readOff };
}

/**
 * What a build without the plot library shows.
 * @param {CurveOptions} options
 * @param {number[]} xs
 */
function valueTable({ series, xTitle, xUnit, yTitle, yUnit, stepped }, xs) {
  const stride = Math.ceil(xs.length / TABLE_ROWS);
  const columns = series.map(({ name, points }) => figureColumn(name, (/** @type {number} */ x) => valueAt(points, x, stepped), FORMATS[yUnit]));
  return html("figure", { class: "flow" },
    dataTable([{ title: xTitle, cell: FORMATS[xUnit] }, ...columns], xs.filter((_, at) => (xs.length - 1 - at) % stride === 0)),
    html("figcaption", { class: "muted" }, `${yTitle}. This is a table because hpcdiag was built without its plot library.`));
}

/** @param {CurveOptions} given */
function curvePlot(given) {
  const drawable = (/** @type {XY} */ [x, y]) => (!given.logX || x > 0) && (!given.logY || y > 0);
  const series = given.series.map((each) => ({ ...each, points: each.points.filter(drawable) })).filter(({ points }) => points.length > 0);
  if (series.length === 0) return muted("No samples were taken.");
  const options = { ...given, series };
  const xs = [...new Set(series.flatMap(({ points }) => points.map(([x]) => x)))].sort((a, b) => a - b);
  if (typeof uPlot === "undefined") return valueTable(options, xs);

  const legend = plotLegend(options);
  const host = html("div", { role: "img", "aria-label": options.label, tabindex: 0, title: "Drag to zoom in, double-click to zoom out" });
  /** @type {import("uplot") | null} */
  let plot = null;
  keepPainted(host, (width) => {
    plot?.destroy();
    const heights = plotHeights(options, xs);
    const setCursor = [(/** @type {import("uplot")} */ { cursor }) => legend.readOff(xs[cursor.idx ?? -1] ?? null)];
    plot = new uPlot({ ...plotLayout(options, xs, heights), width, hooks: { setCursor } }, [xs, ...heights], host);
  });
  host.addEventListener("keydown", (event) => {
    const direction = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    if (!plot || !direction) return;
    const next = (plot.cursor.idx ?? xs.length - 1) + direction * Math.ceil(xs.length / 40);
    plot.setCursor({ left: plot.valToPos(xs[Math.max(0, Math.min(next, xs.length - 1))], "x"), top: 0 });
    event.preventDefault();
  });
  host.addEventListener("blur", () => plot?.setCursor({ left: -10, top: -10 }));
  return html("figure", { class: "plot" }, host, legend.element);
}

/** @param {PlotOptions} options whose x is in seconds */
function timePlot(options) {
  return curvePlot({ ...options, xTitle: "Time", xUnit: "seconds" });
}
