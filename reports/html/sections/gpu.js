(() => {
  // In the order of LaneKind.
  const KINDS = ["kernel", "copy", "memset", "MPI", "file I/O", "waiting in CUDA"];
  const WIDTH = 1000;
  const LEAST_VIEW_NS = 1000;

  /** @param {number} ns */
  function formatNs(ns) {
    return formatSeconds(ns / 1e9);
  }

  /**
   * @param {number} part
   * @param {number} whole
   */
  function share(part, whole) {
    return formatPercent(whole > 0 ? part / whole : 0);
  }

  /** @param {GpuDevice} device */
  function deviceName({ rank, device }) {
    return `rank ${rank}, device ${device}`;
  }

  /**
   * @param {LaneBlock} block
   * @param {string[]} names
   */
  function blockText([start, length, covered, count, name], names) {
    const what = count === 1 ? `${names[name]}: ${formatNs(length)}`
      : `${formatCount(count)} events, the longest ${names[name]}: busy ${formatNs(covered)} of ${formatNs(length)}`;
    return `${what}, at ${formatNs(start)}`;
  }

  /**
   * Enough digits to tell apart the ticks of a view this long.
   * @param {number} ns
   * @param {number} viewNs
   * @param {number} spanNs
   */
  function tickText(ns, viewNs, spanNs) {
    const [unit, size] = unitFor(spanNs / 1e9, UNITS.seconds);
    const digits = Math.max(0, Math.ceil(Math.log10(size * 1e9 / viewNs)) + 1);
    return `${(ns / 1e9 / size).toFixed(digits)} ${unit}`;
  }

  /**
   * One lane for each stream. Buttons zoom and move the view, as do dragging and double clicks.
   * @param {GpuDevice} device
   * @param {GpuTimeline} timeline
   */
  function lanesView({ span_ns: span, cut }, { lanes, names, streams_left_out: leftOut }) {
    let [from, length] = [0, Math.max(span, 1)];
    const tracks = lanes.map(({ title }) =>
      svg("svg", { class: "lane", viewBox: `0 0 ${WIDTH} 10`, preserveAspectRatio: "none", role: "img", "aria-label": title }));
    const ticks = html("div", { class: "ticks" });
    const reading = html("p", { class: "lane-reading muted" }, "Point at a block to read it; double-click to zoom, drag to move.");

    /**
     * @param {number} start
     * @param {number} extent
     * @param {Record<string, string | number>} attributes
     */
    function bar(start, extent, attributes) {
      if (start + extent < from || start > from + length) return null;
      const x = Math.max(0, ((start - from) / length) * WIDTH);
      const right = Math.min(WIDTH, ((start + extent - from) / length) * WIDTH);
      return svg("rect", { x, width: Math.max(right - x, 0.4), y: 1, height: 8, ...attributes });
    }

    function draw() {
      lanes.forEach(({ blocks }, lane) => {
        tracks[lane].replaceChildren();
        const bars = blocks.map(([start, extent, covered, , , kind], index) =>
          bar(start, extent, { fill: seriesColour(kind), opacity: 0.25 + 0.75 * (extent ? covered / extent : 1), "data-block": index }));
        populate(tracks[lane], {}, [cut && bar(cut.start_ns, cut.length_ns, { class: "cut", fill: "var(--line)", y: 0, height: 10 }), ...bars]);
      });
      ticks.replaceChildren(...[0, 0.25, 0.5, 0.75, 1].map((at) => html("span", {}, tickText(from + at * length, length, span))));
    }

    /**
     * @param {number} zoom
     * @param {number} anchor the part of the view that stays in place
     * @param {number} shift in views
     */
    function move(zoom, anchor = 0.5, shift = 0) {
      const next = Math.min(Math.max(span, 1), Math.max(length / zoom, LEAST_VIEW_NS));
      from = Math.max(0, Math.min(span - next, from + anchor * (length - next) + shift * length));
      length = next;
      draw();
    }

    tracks.forEach((track, lane) => {
      track.addEventListener("pointermove", (event) => {
        if (event.buttons === 1 && event.movementX) return move(1, 0, -event.movementX / track.clientWidth);
        const index = /** @type {Element} */ (event.target).getAttribute("data-block");
        if (index) reading.textContent = blockText(lanes[lane].blocks[Number(index)], names);
      });
      track.addEventListener("dblclick", (event) =>
        move(4, (event.clientX - track.getBoundingClientRect().left) / track.clientWidth));
    });

    /** @type {[string, () => void][]} */
    const actions = [
      ["Zoom in", () => move(2)], ["Zoom out", () => move(0.5)], ["Earlier", () => move(1, 0, -0.5)],
      ["Later", () => move(1, 0, 0.5)], ["All", () => move(0)],
    ];
    const buttons = actions.map(([label, action]) => {
      const button = html("button", { type: "button" }, label);
      button.addEventListener("click", action);
      return button;
    });
    const used = new Set(lanes.flatMap(({ blocks }) => blocks.map((block) => block[5])));
    const legend = KINDS.map((kind, index) => {
      const swatch = svg("svg", { class: "swatch", viewBox: "0 0 1 1" }, svg("rect", { width: 1, height: 1, fill: seriesColour(index) }));
      return used.has(index) && html("span", {}, swatch, kind);
    });

    draw();
    return html("div", { class: "flow" },
      html("div", { class: "lane-controls" }, ...buttons, html("div", { class: "legend" }, ...legend)),
      html("div", { class: "lanes" }, ...lanes.flatMap(({ title }, lane) => [muted(title), tracks[lane]]), html("span"), ticks),
      reading,
      cut && html("p", { class: "muted" }, `The grey ${formatNs(cut.length_ns)} did not fit in the capture; the totals still cover it.`),
      leftOut > 0 && html("p", { class: "muted" }, `${formatCount(leftOut)} less busy streams are not shown.`));
  }

  /** @param {GpuDevice} device */
  function idleTable({ idle }) {
    /** @type {[string, number | null][]} */
    const rows = [["in MPI", idle.mpi_ns], ["in file I/O", idle.file_io_ns], ["in CUDA", idle.cuda_ns], ["in its own work", idle.own_work_ns]];
    for (const { name, total_ns: ns } of idle.ranges) rows.push([`of all these, inside ${name}`, ns]);
    return dataTable([
      { title: "Idle while the host was", cell: ([what]) => what },
      { title: "Time", numeric: true, cell: ([, ns]) => (ns === null ? muted("not recorded") : formatNs(ns)) },
      { title: "Share", numeric: true, cell: ([, ns]) => ns !== null && share(ns, idle.total_ns) },
    ], rows);
  }

  /** @param {GpuDevice} device */
  function kernelTable(device) {
    return dataTable([
      { title: "Longest kernels", cell: ({ name }) => code(name) },
      { title: "Count", numeric: true, cell: ({ count }) => formatCount(count) },
      { title: "Time", numeric: true, cell: ({ total_ns: ns }) => formatNs(ns) },
    ], device.longest_kernels);
  }

  /** @param {GpuDevice[]} devices */
  function deviceTable(devices) {
    /**
     * @param {string} title
     * @param {(device: GpuDevice) => number} value
     * @param {(value: number) => string} format
     * @returns {Column<GpuDevice>}
     */
    const figure = (title, value, format) => ({ title, numeric: true, key: value, cell: (it) => format(value(it)) });
    return dataTable([
      { title: "Device", key: (it) => it.rank, cell: (it) => html("span", {}, deviceName(it), it.name && muted(` ${it.name}`)) },
      figure("Kernels", (it) => it.kernels, formatCount),
      figure("Streams", (it) => it.streams, formatCount),
      figure("Span", (it) => it.span_ns, formatNs),
      figure("Busy", (it) => it.busy_ns / (it.span_ns || 1), formatPercent),
      figure("Overlap", (it) => it.overlap_ns / (it.span_ns || 1), formatPercent),
      figure("Idle", (it) => it.idle.total_ns / (it.span_ns - (it.cut?.length_ns ?? 0) || 1), formatPercent),
      figure("Kernels that fill it", (it) => it.saturated ?? -1, (part) => (part < 0 ? "unknown" : formatPercent(part))),
    ], devices, 8);
  }

  registerSection({
    id: "gpu",
    title: "GPU",
    order: 48,
    render({ gpu }) {
      const { devices, dropped_records: dropped, not_recorded: missing } = gpu;
      if (devices.length === 0 && !missing) return null;
      const views = devices.flatMap((device) => {
        const { timeline } = device;
        if (!timeline) return [];
        const render = () => html("div", { class: "flow" },
          lanesView(device, timeline), html("div", { class: "columns" }, idleTable(device), kernelTable(device)));
        return [{ name: deviceName(device), render }];
      });
      return [
        missing && html("p", { class: "card tone-warning" }, `Not all of the GPU's work was seen: ${missing}.`,
          dropped > 0 && ` Records dropped: ${formatCount(dropped)}.`),
        devices.length > 0 && html("div", { class: "card" }, deviceTable(devices)),
        views.length > 0 && cardWithViews("Streams over time", "Device", views),
        views.length < devices.length && html("p", { class: "muted" }, `Timelines are kept for the first ${views.length} devices.`),
      ];
    },
  });
})();
