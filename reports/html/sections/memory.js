(() => {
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
        html("div", { class: "columns" },
          cardWithViews("Memory over time", "Kind of memory", [
            memoryView("Resident memory", ranks, "resident_bytes"),
            memoryView("Anonymous memory", ranks, "anonymous_bytes"),
          ]),
          objectViews.length > 0 && cardWithViews("Live objects over time", "Rank", objectViews)),
      ];
    },
  });
})();
