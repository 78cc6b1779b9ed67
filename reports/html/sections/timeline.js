import { captioned, code, html } from "../lib/dom.js";
import { formatCount, formatPlace, formatSeconds, hasRank } from "../lib/format.js";
import { lanesView } from "../lib/lanes.js";
import { registerFindingPlot, registerSection } from "../lib/sections.js";

const FINDING_RANKS = 8;
const FINDING_REPEATS = 6;

/**
 * @param {RankTimeline[]} ranks
 * @returns {LanesOptions}
 */
function lanesOf(ranks) {
  const rows = ranks.flatMap(({ rank, names, lanes, start_ns: start, end_ns: end }) =>
    lanes.map((lane) => ({ ...lane, group: `rank ${rank}`, names, life: /** @type {XY} */ ([start, end]) })));
  return { label: "What each rank did over time", rows, spanNs: Math.max(...ranks.map((rank) => rank.end_ns)) };
}

/**
 * Where most of the run was cut, the view starts on the end that was kept.
 * @param {LanesOptions} lanes
 * @returns {LanesOptions}
 */
function aroundCut(lanes) {
  const cut = lanes.rows.find((row) => row.cut)?.cut;
  if (!cut) return lanes;
  /** @type {XY} */
  const end = [cut[1] - 0.15 * (lanes.spanNs - cut[1]), lanes.spanNs];
  return { ...lanes, stops: [["Start", [0, 1.15 * cut[0]]], ["End", end]], start: cut[1] - cut[0] > 0.7 * lanes.spanNs ? end : undefined };
}

/** @param {JobTimeline} timeline */
function remarks({ ranks, recorded_ranks: recorded, clock_error_s: error }) {
  const total = (/** @type {"skipped" | "lanes_left_out"} */ figure) => ranks.reduce((sum, rank) => sum + rank[figure], 0);
  const isCut = ranks.some(({ lanes }) => lanes.some(({ cut }) => cut));
  return html("p", { class: "muted" },
    "Between its calls, a rank does its own work. ",
    ranks.length < recorded && `Shown: ${ranks.length} of ${formatCount(recorded)} ranks; the lowest, and those with the most and the least time in MPI. `,
    total("lanes_left_out") > 0 && `Lanes not shown: ${formatCount(total("lanes_left_out"))}. `,
    isCut && "The middle of the run was cut to the timeline's budget. ",
    total("skipped") > 0 && `Short calls not drawn: ${formatCount(total("skipped"))}. `,
    (isCut || total("skipped") > 0) && html("span", {}, "The totals count everything, and ", code("run --timeline SIZE"), " keeps more. "),
    error === null ? "Hosts agree only as well as their wall clocks. " : error > 0 && `Hosts' clocks agree to within ${formatSeconds(error)}. `,
    code("hpcdiag export"), " writes it all for Perfetto, with message arrows.");
}

/**
 * A few iterations of the loop that holds the highlighted calls, from the row that spends longest in them.
 * @param {LaneRow[]} rows
 * @param {(name: string) => boolean} highlight
 * @returns {XY | null}
 */
function typicalTime(rows, highlight) {
  const spent = (/** @type {LaneBlock[]} */ blocks) => blocks.reduce((sum, block) => sum + block[2], 0);
  const [blocks] = rows.map(({ blocks: all, names, cut }) => {
    const own = all.filter((block) => highlight(names[block[4]]));
    const late = own.filter(([start]) => cut && start >= cut[1]);
    return late.length > 0 ? late : own;
  }).sort((a, b) => spent(b) - spent(a));
  if (!blocks?.length) return null;
  const some = blocks.slice(Math.max(0, (blocks.length - FINDING_REPEATS) >> 1)).slice(0, FINDING_REPEATS);
  const [first, last] = [some[0][0], some[some.length - 1][0] + some[some.length - 1][1]];
  return [first - 0.1 * (last - first), last + 0.05 * (last - first)];
}

/** @type {FindingPlot} */
function callsInTime(finding, { timeline }) {
  const { site } = finding;
  if (!timeline) return null;
  const place = site && ` at ${site.line ? formatPlace(site) : site.function ?? formatPlace(site)} `;
  const highlight = (/** @type {string} */ name) => name.includes("(never returned)") || Boolean(place && `${name} `.includes(place));
  const blamed = (/** @type {RankTimeline} */ { rank }) => Number(hasRank(finding.ranks, rank));
  const byBlame = [...timeline.ranks].sort((a, b) => blamed(b) - blamed(a));
  const ranks = timeline.ranks.filter((rank) => byBlame.indexOf(rank) < FINDING_RANKS / 2 || byBlame.indexOf(rank) >= byBlame.length - FINDING_RANKS / 2);
  const lanes = lanesOf(ranks);
  const start = typicalTime(lanes.rows, highlight);
  return captioned(start ? "The calls in question, and what other ranks did meanwhile" : "What the ranks did",
    lanesView(start ? { ...lanes, start, highlight } : aroundCut(lanes)));
}

registerFindingPlot([
  "aborted", "collective-mismatch", "crash",
  "buffer-in-use", "buffer-mismatch",
  "deadlock", "late-receiver", "late-sender", "launcher-mismatch", "load-imbalance", "message-flood", "missing-finalize",
  "no-progress", "redundant-barrier", "rma-misuse", "serial-phase", "small-messages", "stuck-rank", "unmatched-message",
  "message-mismatch", "message-race",
  "invalid-argument", "mpi-error",
], callsInTime);

registerSection({
  id: "timeline",
  title: "Timeline",
  order: 38,
  render({ timeline, mpi, gpu }) {
    if (!timeline?.ranks.some(({ lanes }) => lanes.length > 0)) return null;
    // The GPU section already draws a lone process's streams.
    if (timeline.ranks.length === 1 && mpi.calls.length === 0 && gpu.devices.length > 0) return null;
    return [remarks(timeline), html("div", { class: "card" }, lanesView(aroundCut(lanesOf(timeline.ranks))))];
  },
});
