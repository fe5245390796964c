// How much of the study was annotated and how surely, and the record of the run.

const BANDS = {
  likely: `probability ≥ ${percent(LIKELY)}`,
  possible: `${percent(POSSIBLE)} to ${percent(LIKELY)}`,
  unsure: `under ${percent(POSSIBLE)}`,
  unranked: "not ranked",
};

function showOverview() {
  const inBand = (band) => data.features.filter((feature) => bandOf(data.bestProbability[feature]) === band);
  const tile = (band, features, title, remark) =>
    html(
      "button",
      {
        class: `tile ${band}`,
        "data-band": band,
        "aria-pressed": String(!band),
        title: remark,
        onclick: () => setBand(band),
      },
      html("b", {}, counted(features.length)),
      html("span", {}, title),
      html("small", {}, remark),
    );
  const expected = (features) =>
    `${counted(Math.round(sum(features.map((feature) => data.bestProbability[feature]))))} expected right`;
  const faults = Object.entries(data.run.statuses).filter(([status]) => status !== "ranked");
  const reasons = faults.map(([status, count]) => `${counted(count)} ${inWords(status)}`).join(", ");
  const generated = sum(data.features.map((feature) => data.generated[data.best[feature]] ?? 0));
  fill(
    byId("tiles"),
    tile(
      "",
      data.features,
      data.features.length === 1 ? "feature" : "features",
      `${counted(data.run.statuses.ranked ?? 0)} ranked${generated ? `, ${counted(generated)} generated` : ""}`,
    ),
    Object.entries(BANDS).map(([band, title]) => {
      const features = inBand(band);
      return tile(band, features, title, band === "unranked" ? reasons : expected(features));
    }),
  );
  fill(byId("histogram"), histogram());
  const { format, format_version, notes, ...record } = data.run;
  fill(
    byId("run-record"),
    html(
      "ul",
      {},
      data.notes.map((text) => html("li", {}, text)),
    ),
    describe(record),
  );
  byId("open-run").append(data.notes.length ? ` · ${counted(data.notes.length, "note")}` : "");
  byId("open-run").onclick = () => byId("run").showModal();
}

function describe(value) {
  if (value === null || typeof value !== "object") return String(value ?? "none");
  if (Array.isArray(value)) return value.map((item) => html("div", {}, describe(item)));
  return html(
    "dl",
    {},
    Object.entries(value).map(([key, item]) => [html("dt", {}, key), html("dd", {}, describe(item))]),
  );
}

function histogram() {
  const counts = new Array(20).fill(0);
  for (const p of data.bestProbability) if (p >= 0) counts[Math.min(19, Math.floor(20 * p))]++;
  const tallest = Math.max(1, ...counts);
  return svg(
    "svg",
    { viewBox: "0 0 220 68", role: "img", "aria-label": "Features by the probability of their best candidate" },
    counts.map((count, bin) =>
      svg(
        "rect",
        {
          class: `bars ${bandOf((bin + 0.5) / 20)}`,
          x: 10 + 10 * bin,
          width: 9,
          y: 54 - (52 * count) / tallest,
          height: (52 * count) / tallest,
        },
        svg("title", {}, `${5 * bin} to ${5 * bin + 5}%: ${counted(count, "feature")}`),
      ),
    ),
    [
      [14, "0"],
      [110, "best candidate's probability"],
      [206, "1"],
    ].map(([x, text]) => svg("text", { class: "tick", x, y: 66 }, text)),
  );
}

/** The listed features by retention time and m/z. A click opens the nearest one. */
function drawMap(features, current) {
  const canvas = byId("map"),
    scale = devicePixelRatio,
    { clientWidth: width, clientHeight: height } = canvas;
  const extent = (values) =>
    values.reduce(([low, high], v) => [v < low ? v : low, v > high ? v : high], [Infinity, -Infinity]);
  const [early, late] = (drawMap.times ??= extent(data.rt)),
    [light, heavy] = (drawMap.masses ??= extent(data.mz));
  canvas.parentElement.hidden = !(late > early && heavy > light);
  if (canvas.parentElement.hidden || !width) return;
  const x = (feature) => 5 + ((data.rt[feature] - early) / (late - early)) * (width - 10);
  const y = (feature) => height - 5 - ((data.mz[feature] - light) / (heavy - light)) * (height - 10);
  const pen = Object.assign(canvas, { width: width * scale, height: height * scale }).getContext("2d");
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`),
    size = features.length > 3000 ? 1.4 : features.length > 300 ? 2 : 4;
  pen.scale(scale, scale);
  for (const band of Object.keys(BANDS).reverse()) {
    pen.fillStyle = colour(band);
    for (const feature of features) {
      if (bandOf(data.bestProbability[feature]) === band)
        pen.fillRect(x(feature) - size / 2, y(feature) - size / 2, size, size);
    }
  }
  drawMap.mark = (feature) =>
    Object.assign(byId("map-mark").style, { left: `${x(feature) || -99}px`, top: `${y(feature) || -99}px` });
  drawMap.mark(current);
  fill(byId("map-axes"), `RT ${fixed(early, 1)}–${fixed(late, 1)} min × m/z ${fixed(light, 0)}–${fixed(heavy, 0)}`);
  canvas.onclick = ({ offsetX, offsetY }) => {
    const placed = features.filter((feature) => Number.isFinite(x(feature) + y(feature)));
    if (placed.length) goTo(least(placed, (feature) => Math.hypot(x(feature) - offsetX, y(feature) - offsetY)));
  };
}
