// Numbers and places, worded as in the text report.

const WHOLE_NUMBER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @typedef {[name: string, size: number, usedFrom?: number]} Unit */

/** @type {Record<Quantity, Unit[]>} */
const UNITS = {
  bytes: [["B", 1], ["kB", 1e3], ["MB", 1e6], ["GB", 1e9], ["TB", 1e12], ["PB", 1e15]],
  count: [["", 1], ["millions", 1e6], ["billions", 1e9]],
  fraction: [["%", 0.01]],
  seconds: [["ns", 1e-9], ["µs", 1e-6], ["ms", 1e-3], ["s", 1], ["min", 60, 119.5], ["h", 3600, 7170], ["days", 86400, 171000]],
};

/**
 * @param {number} value
 * @param {Unit[]} units
 */
function unitFor(value, units) {
  return units.filter(([, size, from]) => Math.abs(value) >= (from ?? 0.9995 * size)).pop() ?? units[0];
}

/** @param {number} number */
function shortNumber(number) {
  return number.toFixed(Math.abs(number) < 9.95 ? 1 : 0);
}

/**
 * @param {number} value
 * @param {Unit[]} units of which the first is never split into fractions
 */
function inUnits(value, units) {
  const [name, size] = unitFor(value, units);
  return `${size === units[0][1] ? (value / size).toFixed(0) : shortNumber(value / size)} ${name}`;
}

/** @param {number} count */
function formatCount(count) {
  return WHOLE_NUMBER.format(count);
}

/** @param {number} bytes */
function formatBytes(bytes) {
  return inUnits(bytes, UNITS.bytes);
}

/** @param {number} seconds */
function formatSeconds(seconds) {
  return seconds === 0 ? "0 s" : inUnits(seconds, UNITS.seconds);
}

/** @param {number} ns */
function formatNs(ns) {
  return formatSeconds(ns / 1e9);
}

/** @param {number} fraction */
function formatPercent(fraction) {
  return fraction > 0 && fraction < 0.001 ? "<0.1%" : `${shortNumber(100 * fraction)}%`;
}

/** @type {Record<Quantity, (value: number) => string>} */
const FORMATS = {
  bytes: formatBytes,
  count: (count) => (Math.abs(count) < 100 ? THREE_DIGITS.format(count) : formatCount(count)),
  fraction: formatPercent,
  seconds: formatSeconds,
};

/** @param {string} ranks such as "0-3,7" */
function formatRanks(ranks) {
  if (ranks.length > 48) return `ranks ${ranks.slice(0, ranks.lastIndexOf(",", 48))},…`;
  return `${/^\d+$/.test(ranks) ? "rank" : "ranks"} ${ranks}`;
}

/**
 * @param {string | null} ranks such as "0-3,7"; null for the whole job
 * @param {number} rank
 */
function hasRank(ranks, rank) {
  return !ranks || ranks.split(",").some((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return first <= rank && rank <= last;
  });
}

/**
 * The file and line or, without debug information, the library and offset.
 * @param {Site} site
 */
function formatPlace(site) {
  if (site.file && site.line) return `${site.file}:${site.line}`;
  return [site.library, site.address].filter(Boolean).join("+") || (site.file ?? "unknown place");
}

/** @param {Site} site */
function siteLabel(site) {
  const place = formatPlace(site);
  const [main, within] = site.function && !site.line ? [site.function, place] : [place, site.function];
  return html("span", { title: site.path ?? "" }, code(main), within && muted(" in ", code(within)));
}
