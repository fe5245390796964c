// The MS2 spectrum, with the fragment of the chosen candidate that explains each peak.

const PEAK_TOLERANCE = 0.02;
const GALLERY_SIZE = 6;

function annotatedPeaks(feature, hit) {
  const peaks = data.peaksOf(feature).map((row) => ({ mz: data.peakMz[row], height: data.peakHeight[row] / 10000 }));
  for (const row of data.fragmentsOf(feature).filter((each) => data.fragmentRank[each] === data.rank[hit])) {
    const error = (peak) => Math.abs(peak.mz - data.fragmentMz[row]),
      peak = least(peaks, error);
    if (!peak || error(peak) > PEAK_TOLERANCE || error(peak) > peak.error) continue;
    const atoms = data.atomsOf(row).map((i) => data.atoms[i]);
    Object.assign(peak, { error: error(peak), ion: formulaText(data.ions[data.ion[row]]), atoms });
  }
  return peaks;
}

function spectrumPanel(feature, hit) {
  const peaks = annotatedPeaks(feature, hit),
    explained = peaks.filter((peak) => peak.atoms);
  if (!peaks.length) return panel("spectrum", "MS2 spectrum", "", note("This feature has no MS2 peaks."));
  const picture = html("div", { class: "picture" }),
    caption = html("figcaption", {}),
    plot = html("div", { class: "plot" });
  const show = (peak) => {
    if (hit >= 0) fill(picture, drawStructure(smilesOf(hit), peak?.atoms));
    const loss = peak && data.mz[feature] - peak.mz;
    fill(
      caption,
      !peak
        ? "Point at a peak. Drag to zoom, double-click to reset."
        : [
            html("b", {}, peak.ion ?? "Unexplained"),
            ` m/z ${fixed(peak.mz, 4)} · ${fixed(100 * peak.height, 1)}%`,
            loss > 0.5 && ` · precursor − ${fixed(loss, 4)}`,
          ],
    );
    for (const each of peaks) each.line?.classList.toggle("pointed", each === peak);
  };
  const draw = (span) => fill(plot, spectrumPlot(peaks, data.mz[feature], span, show, draw));
  const strongest = [...explained]
    .sort((a, b) => b.height - a.height)
    .slice(0, GALLERY_SIZE)
    .sort((a, b) => a.mz - b.mz);
  draw(null);
  show(null);
  const share = sum(explained.map((peak) => peak.height)) / sum(peaks.map((peak) => peak.height));
  const size = (peaks.length === data.maxPeaks ? "the strongest " : "") + counted(peaks.length, "peak");
  const summary =
    hit < 0
      ? size
      : data.rank[hit] > data.explainedRanks
        ? `${size}; fragments are kept for the first ${data.explainedRanks} candidates`
        : data.generated[hit] && !explained.length
          ? `${size}; no fragments are listed for this generated structure`
          : `candidate ${data.rank[hit]} explains ${explained.length} of ${size}, ${Math.round(100 * share)}% of the intensity`;
  return panel(
    "spectrum",
    "MS2 spectrum",
    summary,
    html("div", { class: "beside" }, plot, html("figure", {}, picture, caption)),
    html(
      "div",
      { class: "gallery" },
      strongest.map((peak) =>
        html(
          "figure",
          { tabindex: 0, onpointerenter: () => show(peak), onfocus: () => show(peak) },
          drawStructure(smilesOf(hit), peak.atoms),
          html("figcaption", {}, html("b", {}, peak.ion), ` ${fixed(peak.mz, 4)}`),
        ),
      ),
    ),
  );
}

function spectrumPlot(peaks, precursor, span, show, zoom) {
  const width = 640,
    height = 215,
    left = 30,
    right = width - 12,
    top = 28,
    bottom = height - 22;
  const [low, high] = span ?? [Math.max(0, peaks[0].mz - 15), Math.max(peaks.at(-1).mz, precursor || 0) + 15];
  const visible = peaks.filter((peak) => peak.mz >= low && peak.mz <= high);
  const tallest = Math.max(1e-4, ...visible.map((peak) => peak.height));
  const x = (mz) => left + ((mz - low) / (high - low)) * (right - left),
    y = (value) => bottom - (value / tallest) * (bottom - top);
  const labelled = [];
  for (const peak of [...visible].sort((a, b) => b.height - a.height)) {
    const clear = (other) =>
      Math.abs(x(other.mz) - x(peak.mz)) > (Math.abs(y(other.height) - y(peak.height)) < 26 ? 56 : 28);
    if (labelled.length < 12 && labelled.every(clear)) labelled.push(peak);
  }
  const band = svg("rect", { class: "band", y: top, height: bottom - top, width: 0 });
  let anchor = null;
  const pointer = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
  const mzAt = (position) => low + ((position - left) / (right - left)) * (high - low);
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      onpointerdown: (event) => (anchor = pointer(event).x),
      onpointermove: (event) => {
        const at = pointer(event);
        if (anchor !== null && event.buttons)
          build(band, { x: Math.min(anchor, at.x), width: Math.abs(at.x - anchor) }, []);
        else show(least(visible, (peak) => Math.abs(x(peak.mz) - at.x) + 0.2 * Math.max(0, y(peak.height) - at.y)));
      },
      onpointerup: (event) => {
        const ends = [anchor, pointer(event).x].sort((a, b) => a - b);
        if (anchor !== null && ends[1] - ends[0] > 4 && high - low > 0.05) zoom(ends.map(mzAt));
        anchor = null;
      },
      ondblclick: () => zoom(null),
    },
    band,
    svg("path", { class: "axis", d: `M${left} ${top}V${bottom}H${right}` }),
    ticks(low, high, 9).map((mz) => svg("text", { class: "tick", x: x(mz), y: bottom + 17 }, mz)),
    ticks(0, 100 * tallest, 2).map((value) =>
      svg("text", { class: "tick end", x: left - 4, y: y(value / 100) + 3 }, value),
    ),
    precursor >= low &&
      precursor <= high &&
      svg("path", { class: "precursor", d: `M${x(precursor)} ${bottom + 1}l4 6h-8z` }, svg("title", {}, "Precursor")),
    visible.map(
      (peak) =>
        (peak.line = svg("path", {
          class: peak.atoms ? "peak explained" : "peak",
          d: `M${x(peak.mz)} ${bottom}V${Math.min(y(peak.height), bottom - 1)}`,
        })),
    ),
    labelled.map((peak) => [
      svg("text", { class: "label", x: x(peak.mz), y: y(peak.height) - 4 }, fixed(peak.mz, 4)),
      peak.ion && svg("text", { class: "label ion", x: x(peak.mz), y: y(peak.height) - 16 }, peak.ion),
    ]),
  );
  return plot;
}
