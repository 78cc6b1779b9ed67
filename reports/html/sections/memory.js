import { captioned, card, cardWithViews, html, siteLabel } from "../lib/dom.js";
import { formatBytes, formatCount, hasRank } from "../lib/format.js";
import { timePlot } from "../lib/plot.js";
import { registerFindingPlot, registerSection } from "../lib/sections.js";
import { dataTable } from "../lib/table.js";

/**
 * @param {string} name
 * @param {RankMemory[]} ranks
 * @param {"resident_bytes" | "anonymous_bytes"} curve
 */
function memoryView(name, ranks, curve) {
  const series = ranks.map((memory) => ({ name: `rank ${memory.rank}`, points: memory[curve] }));
  return { name, render: () => timePlot({ label: `${name} over time`, series, yTitle: name, yUnit: "bytes" }) };
}

/** @param {RankMemory} memory */
function usedKinds(memory) {
  return memory.live_objects.filter(({ points }) => points.some(([, count]) => count > 0));
}

/** @param {RankMemory} memory */
function objectsView(memory) {
  const label = `Live objects on rank ${memory.rank} over time`;
  return {
    name: `rank ${memory.rank}`,
    render: () => timePlot({ label, series: usedKinds(memory), yTitle: "Live objects", yUnit: "count" }),
  };
}

/**
 * @param {RankHeap} heap
 * @param {RankMemory[]} ranks
 */
function ownersView({ rank, owners }, ranks) {
  const points = ranks.find((memory) => memory.rank === rank)?.resident_bytes ?? [];
  const series = [...owners, { name: "resident", points, overlaid: true }];
  const label = `Live bytes by owner on rank ${rank} over time, under resident memory`;
  return { name: `rank ${rank}`, render: () => timePlot({ label, series, stacked: true, yTitle: "Memory", yUnit: "bytes" }) };
}

/** @param {HeapHolder} holder */
function ownerText({ owner, library, call }) {
  return (library ?? (owner === "mpi" ? "MPI" : owner)) + (call ? `, in ${call}` : "");
}

/**
 * @param {HeapSummary} heap
 * @param {RankMemory[]} ranks
 */
function heapCards(heap, ranks) {
  /** @type {Column<HeapHolder>[]} */
  const columns = [
    { title: "Line", cell: ({ site }) => siteLabel(site) },
    { title: "Owner", cell: ownerText },
    { title: heap.mode === "exact" ? "Bytes" : "Bytes, estimated", numeric: true, cell: ({ bytes }) => formatBytes(bytes) },
  ];
  return [
    heap.ranks.length > 0 && cardWithViews("Live bytes by owner", "Rank", heap.ranks.map((rank) => ownersView(rank, ranks))),
    heap.holders.length > 0 && card("Most live bytes at the end, over all ranks", null, dataTable(columns, heap.holders)),
  ];
}

/**
 * @param {Finding} finding
 * @param {HpcReport} report
 */
function blamedRanks(finding, { memory }) {
  return memory.ranks.filter(({ rank }) => hasRank(finding.ranks, rank));
}

/** @type {FindingPlot} */
function objectsPlot(finding, report) {
  const rank = blamedRanks(finding, report).find((each) => usedKinds(each).length > 0);
  return rank ? captioned(`Live objects on rank ${rank.rank}`, objectsView(rank).render()) : null;
}

/** @type {FindingPlot} */
function memoryPlot(finding, report) {
  const ranks = blamedRanks(finding, report);
  const heap = report.memory.heap?.ranks.find(({ rank }) => hasRank(finding.ranks, rank));
  if (heap) return captioned(`Live bytes by owner on rank ${heap.rank}`, ownersView(heap, ranks).render());
  return ranks.length > 0 && captioned("Memory over time", memoryView("Anonymous memory", ranks, "anonymous_bytes").render());
}

registerFindingPlot(["handle-leak", "request-leak", "request-pileup"], objectsPlot);
registerFindingPlot(["memory-growth", "out-of-memory"], memoryPlot);
registerFindingPlot(["region-leak"], (finding, report) => (finding.cost.bytes && report.memory.heap ? memoryPlot : objectsPlot)(finding, report));

registerSection({
  id: "memory",
  title: "Memory",
  order: 50,
  render({ memory, run }) {
    const { ranks, peak_resident_bytes: peak } = memory;
    if (ranks.length === 0) return null;
    const objectViews = ranks.filter((rank) => usedKinds(rank).length > 0).map(objectsView);
    return [
      html("p", { class: "muted" },
        peak !== null && `The largest rank peaked at ${formatBytes(peak)} resident. `,
        ranks.length < run.ranks && `Shown: the ${ranks.length} of ${formatCount(run.ranks)} ranks that grew most.`),
      ...(memory.heap ? heapCards(memory.heap, ranks) : []),
      html("div", { class: "columns" },
        cardWithViews("Memory over time", "Kind of memory", [
          memoryView("Resident memory", ranks, "resident_bytes"),
          memoryView("Anonymous memory", ranks, "anonymous_bytes"),
        ]),
        objectViews.length > 0 && cardWithViews("Live objects over time", "Rank", objectViews)),
    ];
  },
});
