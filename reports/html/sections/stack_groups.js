// The ranks' stacks as one tree, from the outermost call in. It branches where ranks part.

import { badge, code, html, muted, siteLabel } from "../lib/dom.js";
import { formatCount, formatSeconds } from "../lib/format.js";
import { registerSection } from "../lib/sections.js";

const LONGEST_RANKS = 40;
const OPEN_BRANCHES = 12;
const SHORTEST_SHOWN_S = 0.3;

/** @param {string[]} lists such as "0-3,7" */
function mergedRanks(lists) {
  const ranges = lists.flatMap((list) => list.split(",")).map((range) => range.split("-").map(Number));
  /** @type {[number, number][]} */
  const merged = [];
  for (const [first, last = first] of ranges.sort((a, b) => a[0] - b[0])) {
    const previous = merged[merged.length - 1];
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  const count = merged.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const text = merged.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(",");
  if (text.length <= LONGEST_RANKS) return `${count === 1 ? "rank" : "ranks"} ${text}`;
  return `${formatCount(count)} ranks: ${text.slice(0, text.lastIndexOf(",", LONGEST_RANKS))},…`;
}

/**
 * @param {RankGroup} group
 * @param {number} depth counted from the outermost frame
 */
function frameAt({ threads }, depth) {
  const stack = threads[0]?.stack ?? [];
  return depth < stack.length ? stack[stack.length - 1 - depth] : null;
}

/** @param {RankGroup} group */
function leafText({ activity, call, threads, text }) {
  if (!threads[0]?.stack.length) return text;
  if (activity === "in-call" || activity === "polling") return `${activity === "polling" ? "polling with" : "in"} ${call}`;
  return threads[0].text + (threads[0].main_thread ? "" : " (not the main thread)");
}

/** @param {RankGroup} group */
function leaf(group) {
  const { activity, longest_s: seconds, threads } = group;
  const time = seconds !== null && seconds >= SHORTEST_SHOWN_S && ["in-call", "polling", "outside-mpi"].includes(activity) &&
    muted(activity === "outside-mpi" ? `; no MPI call for ${formatSeconds(seconds)}` : `, for ${formatSeconds(seconds)}`);
  const others = threads.slice(1).map(({ main_thread: main, stack, text }) =>
    html("div", { class: "muted" }, `${main ? "main" : "another"} thread: ${text}`, stack.length > 0 && html("span", {}, " at ", siteLabel(stack[0]))));
  return html("div", { class: "stack-leaf" }, html("strong", {}, leafText(group)), time, " ", group.awaited && badge("warning", "waited for"), ...others);
}

/**
 * The frames that all these groups share from `depth` in, and then their ends or their branches.
 * @param {RankGroup[]} groups
 * @param {number} depth
 * @returns {Node[]}
 */
function subtree(groups, depth) {
  /** @type {Map<string, RankGroup[]>} */
  const branches = new Map();
  groups.forEach((group, index) => {
    const frame = frameAt(group, depth);
    const key = frame ? JSON.stringify(frame) : String(index);
    branches.set(key, [...branches.get(key) ?? [], group]);
  });
  if (branches.size > 1) return [html("ul", {}, ...[...branches.values()].map((some, index) => branch(some, depth, index)))];
  const frame = frameAt(groups[0], depth);
  return frame ? [html("div", { class: "stack-frame" }, siteLabel(frame)), ...subtree(groups, depth + 1)] : [leaf(groups[0])];
}

/**
 * @param {RankGroup[]} groups
 * @param {number} depth
 * @param {number} index among its neighbours
 */
function branch(groups, depth, index) {
  const awaited = groups.some((group) => group.awaited);
  const block = html("details", {}, html("summary", {}, mergedRanks(groups.map((group) => group.ranks))), ...subtree(groups, depth));
  block.open = awaited || index < OPEN_BRANCHES;
  return html("li", groups.every((group) => group.awaited) ? { class: "awaited" } : {}, block);
}

registerSection({
  id: "stack-groups",
  title: "Where the ranks were",
  order: 20,
  coversJob: true,
  render({ stack_groups: stacks }) {
    if (!stacks?.groups.length) return null;
    return [html("div", { class: "card flow" },
      html("p", {}, stacks.text),
      html("ul", { class: "stack-tree" }, branch(stacks.groups, 0, 0)),
      stacks.elsewhere && html("p", { class: "muted" }, `Elsewhere: ${mergedRanks([stacks.elsewhere])}. `, code("hpcdiag status --format json"), " lists them."))];
  },
});
