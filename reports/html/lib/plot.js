// Lines or stacked areas over time. The legend reads off the values under the pointer, or at the
// place that the arrow keys move to.

const PLOT = { height: 256, left: 68, right: 16, top: 10, bottom: 42, initialWidth: 520 };
// So that one request coming and going does not fill the plot.
const LEAST_Y_RANGE = 10;
const SERIES_COLOURS = 6;
// Series differ in their dashes as well as their colours.
const SERIES_DASHES = ["none", "7 3", "2 3", "9 3 2 3", "14 4", "4 6", "9 3 2 3 2 3"];

/**
 * Round values from 0 to `max` or just past it, in the unit that suits `max`.
 * @param {number} max
 * @param {Unit[]} units
 */
function plotAxis(max, units) {
  const [unit, size] = unitFor(max || 1, units);
  const rough = (max || 1) / size / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const round = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const step = size === units[0][1] ? Math.max(1, round) : round;
  const steps = Math.max(1, Math.ceil(max / size / step - 1e-9));
  const ticks = Array.from({ length: steps + 1 }, (_, index) => ({
    value: index * step * size,
    text: THREE_DIGITS.format(index * step),
  }));
  return { unit, ticks, end: ticks[steps].value };
}

/**
 * The value on the line through `points` at `x`, or null beyond its ends.
 * @param {XY[]} points
 * @param {number} x
 */
function valueAt(points, x) {
  let [low, high] = [0, points.length - 1];
  if (high < 0 || x < points[low][0] || x > points[high][0]) return null;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (points[middle][0] <= x) low = middle;
    else high = middle;
  }
  const [[x0, y0], [x1, y1]] = [points[low], points[high]];
  return x1 === x0 ? y1 : y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}

/**
 * The upper edge of each series when piled on those before it.
 * @param {Series[]} series
 * @param {number[]} times
 */
function stackedEdges(series, times) {
  /** @type {XY[]} */
  let edge = times.map((x) => [x, 0]);
  return series.map(({ points }) => (edge = edge.map(([x, y]) => [x, y + (valueAt(points, x) ?? 0)])));
}

/** @param {number} index */
function seriesColour(index) {
  return `var(--series-${index % SERIES_COLOURS})`;
}

/**
 * @param {number} index
 * @param {string} points
 */
function seriesLine(index, points) {
  const dashes = SERIES_DASHES[index % SERIES_DASHES.length];
  return svg("polyline", { class: "curve", points, stroke: seriesColour(index), "stroke-dasharray": dashes });
}

/** @param {PlotOptions} options */
function plotLegend({ series, yUnit }) {
  const format = yUnit === "bytes" ? formatBytes : formatCount;
  const when = muted();
  const values = series.map(() => html("strong"));
  const entries = series.map(({ name }, index) =>
    html("span", {}, svg("svg", { width: 26, height: 8 }, seriesLine(index, "0,4 26,4")), `${name}:`, values[index]));
  /** @param {number | null} time null for each series' last value */
  function readOff(time) {
    when.textContent = time === null ? "Last sample" : `At ${formatSeconds(time)}`;
    series.forEach(({ points }, index) => {
      const value = valueAt(points, time ?? points[points.length - 1][0]);
      values[index].textContent = value === null ? "–" : format(value);
    });
  }
  readOff(null);
  return { element: html("figcaption", { class: "legend" }, when, ...entries), readOff };
}

/** @param {PlotOptions} options */
function timePlot(options) {
  const series = options.series.filter(({ points }) => points.length > 0);
  if (series.length === 0) return muted("No samples were taken.");
  const times = [...new Set(series.flatMap(({ points }) => points.map(([x]) => x)))].sort((a, b) => a - b);
  const lastTime = times[times.length - 1];
  const piled = options.stacked ? series.filter(({ overlaid }) => !overlaid) : [];
  const piledEdges = stackedEdges(piled, times);
  const edges = series.map((each) => piledEdges[piled.indexOf(each)] ?? each.points);
  const xAxis = plotAxis(lastTime, UNITS.seconds);
  const yAxis = plotAxis(edges.flat().reduce((max, [, y]) => Math.max(max, y), LEAST_Y_RANGE), UNITS[options.yUnit]);
  const legend = plotLegend({ ...options, series });
  const canvas = svg("svg", { role: "img", "aria-label": options.label, tabindex: 0 });
  const floor = PLOT.height - PLOT.bottom;
  const cursor = svg("line", { class: "axis", y1: PLOT.top, y2: floor, visibility: "hidden" });
  let right = 0;
  let cursorTime = lastTime;

  const toX = (/** @type {number} */ x) => PLOT.left + ((right - PLOT.left) * x) / xAxis.end;
  const toY = (/** @type {number} */ y) => floor - ((floor - PLOT.top) * y) / yAxis.end;
  const outline = (/** @type {XY[]} */ points) =>
    points.map(([x, y]) => `${toX(x).toFixed(1)},${toY(y).toFixed(1)}`).join(" ");

  function drawAxes() {
    for (const { value, text } of yAxis.ticks) {
      const y = Math.round(toY(value)) + 0.5;
      canvas.append(
        svg("line", { class: value ? "grid" : "axis", x1: PLOT.left, x2: right, y1: y, y2: y }),
        svg("text", { x: PLOT.left - 8, y: y + 4, "text-anchor": "end" }, text));
    }
    for (const { value, text } of xAxis.ticks) {
      const x = Math.round(toX(value)) + 0.5;
      canvas.append(
        svg("line", { class: "axis", x1: x, x2: x, y1: floor, y2: floor + 5 }),
        svg("text", { x, y: floor + 19, "text-anchor": "middle" }, text));
    }
    const yTitle = yAxis.unit ? `${options.yTitle} (${yAxis.unit})` : options.yTitle;
    const upright = `translate(12 ${(PLOT.top + floor) / 2}) rotate(-90)`;
    canvas.append(
      svg("text", { transform: upright, "text-anchor": "middle" }, yTitle),
      svg("text", { x: (PLOT.left + right) / 2, y: PLOT.height - 4, "text-anchor": "middle" }, `Time (${xAxis.unit})`));
  }

  /** @param {number} width */
  function draw(width) {
    right = width - PLOT.right;
    canvas.replaceChildren();
    drawAxes();
    edges.forEach((edge, index) => {
      const fill = seriesColour(index);
      const level = piled.indexOf(series[index]);
      if (level >= 0) {
        /** @type {XY[]} */
        const below = level ? [...piledEdges[level - 1]].reverse() : [[lastTime, 0], [times[0], 0]];
        canvas.append(svg("polygon", { class: "area", fill, points: outline(edge.concat(below)) }));
      }
      const [x, y] = edge[edge.length - 1];
      canvas.append(seriesLine(index, outline(edge)), svg("circle", { cx: toX(x), cy: toY(y), r: 3, fill }));
    });
    canvas.append(cursor);
  }

  /** @param {number} time */
  function moveCursor(time) {
    cursorTime = Math.min(Math.max(time, times[0]), lastTime);
    populate(cursor, { x1: toX(cursorTime), x2: toX(cursorTime), visibility: "visible" }, []);
    legend.readOff(cursorTime);
  }

  function hideCursor() {
    cursor.setAttribute("visibility", "hidden");
    legend.readOff(null);
  }

  canvas.addEventListener("pointermove", (event) => {
    const x = event.clientX - canvas.getBoundingClientRect().left;
    moveCursor((xAxis.end * (x - PLOT.left)) / (right - PLOT.left));
  });
  canvas.addEventListener("keydown", (event) => {
    const direction = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    if (direction) moveCursor(cursorTime + (direction * lastTime) / 40);
  });
  canvas.addEventListener("pointerleave", hideCursor);
  canvas.addEventListener("blur", hideCursor);

  const figure = html("figure", { class: "plot flow" }, canvas, legend.element);
  draw(PLOT.initialWidth);
  // Redrawn rather than scaled, so that the labels keep their size.
  new ResizeObserver(([entry]) => draw(entry.contentRect.width)).observe(figure);
  return figure;
}
