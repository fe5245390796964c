// A feature among the others: its abundance across the samples, and its neighbours in the graph.

const ROLES = ["sample", "pool", "blank"];
const NEIGHBOURS_DRAWN = 8;
const naturally = new Intl.Collator("en", { numeric: true }).compare;
let sampleOrder;

function abundancePanel(feature) {
  const count = data.samples.length;
  if (!count) return null;
  sampleOrder ??= range(count).sort(
    (a, b) =>
      ROLES.indexOf(data.roles[a]) - ROLES.indexOf(data.roles[b]) || naturally(data.samples[a], data.samples[b]),
  );
  const shares = sampleOrder.map((sample) => {
    const level = data.abundance[feature * count + sample];
    return level ? 10 ** ((level - 255) / data.stepsPerDecade) : 0;
  });
  const detected = shares.filter(Boolean).length,
    highest = data.highest[feature];
  if (!detected) return panel("abundance", "Abundance", "", note("The table has no abundance for this feature."));
  const width = 900,
    left = 42,
    top = 8,
    bottom = 88,
    pitch = Math.min(40, (width - left) / count);
  const roles = ROLES.filter((role) => data.roles.includes(role));
  const marks = (role, mark) =>
    sampleOrder.map((sample, i) => (data.roles[sample] === role ? mark(left + i * pitch, shares[i]) : "")).join("");
  const caption = note("Point at a bar to see its sample. Samples are in order of name.");
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${bottom + 8}`,
      onpointermove: (event) => {
        const box = plot.getBoundingClientRect(),
          i = Math.floor((((event.clientX - box.left) / box.width) * width - left) / pitch);
        if (i >= 0 && i < count)
          fill(
            caption,
            html("b", {}, data.samples[sampleOrder[i]]),
            shares[i] ? ` about ${roughly(shares[i] * highest)}` : " not detected",
          );
      },
    },
    [0, 1].map((share) =>
      svg("text", { class: "tick end", x: left - 4, y: bottom - share * (bottom - top) + 3 }, roughly(share * highest)),
    ),
    roles.map((role) =>
      svg("path", {
        class: `bars ${role}`,
        d:
          marks(role, (x, share) => `M${x} ${bottom}v${-share * (bottom - top)}h${0.85 * pitch}V${bottom}z`) +
          marks(role, (x) => `M${x} ${bottom + 3}v3h${pitch}v-3z`),
      }),
    ),
  );
  const fold = data.sampleMean[feature] / data.blankMean[feature];
  const blanks = Number.isNaN(fold)
    ? ""
    : fold === Infinity
      ? "; absent from the blanks"
      : `; samples average ${fixed(fold, fold < 10 ? 1 : 0)} × the blanks`;
  return panel(
    "abundance",
    "Abundance",
    [`detected in ${detected} of ${count}${blanks}`, legend(roles)],
    plot,
    caption,
  );
}

const legend = (keys) =>
  keys.map((key) => html("i", { class: `key ${key}` }, key === "cooccurrence" ? "co-occurrence" : inWords(key)));

/** Each neighbour with its edges: other ions of the molecule first, then by the summed weight. */
function neighboursOf(feature) {
  const edges = new Map();
  data.source.forEach((source, edge) => {
    const other = source === feature ? data.target[edge] : data.target[edge] === feature ? source : -1;
    if (other < 0) return;
    edges.set(other, [
      ...(edges.get(other) ?? []),
      { relation: data.relations[data.relation[edge]], weight: data.weight[edge] },
    ]);
  });
  const strength = (links) =>
    sum(links.map(({ relation, weight }) => (weight || 0) + ({ ion_identity: 10, spectral: 1 }[relation] ?? 0)));
  return [...edges].map(([other, links]) => ({ other, links })).sort((a, b) => strength(b.links) - strength(a.links));
}

function neighbourPanel(feature) {
  if (!data.source.length) return null;
  const neighbours = neighboursOf(feature);
  if (!neighbours.length)
    return panel("neighbours", "Neighbours", "", note("No other feature is related to this one."));
  const difference = (other) => signed(data.mz[other] - data.mz[feature], 4);
  const weights = ({ links }) =>
    data.relations.map((relation) =>
      html("td", { class: "number" }, fixed(links.find((link) => link.relation === relation)?.weight, 2)),
    );
  const list = html(
    "table",
    {},
    html(
      "tr",
      {},
      ["Feature", "Best candidate", "Adduct", "Probability"].map((title) => html("th", {}, title)),
      ["Δ m/z", "Δ RT, min", ...legend(data.relations)].map((title) => html("th", { class: "number" }, title)),
    ),
    neighbours.slice(0, 200).map((neighbour) => {
      const { other } = neighbour;
      return html(
        "tr",
        { class: "link", onclick: () => goTo(other) },
        [data.id[other], labelOf(other), adductOf(data.best[other])].map((text) => html("td", { title: text }, text)),
        html("td", {}, probabilityBar(data.bestProbability[other])),
        [difference(other), signed(data.rt[other] - data.rt[feature], 2)].map((text) =>
          html("td", { class: "number" }, text),
        ),
        weights(neighbour),
      );
    }),
  );
  return panel(
    "neighbours",
    "Neighbours",
    [counted(neighbours.length, "related feature"), legend(data.relations)],
    neighbourGraph(feature, neighbours.slice(0, NEIGHBOURS_DRAWN), difference),
    html("div", { class: "scroll" }, list),
  );
}

/** The feature in the middle of a 3 × 3 grid, its closest neighbours around it, each drawn as its best candidate. */
function neighbourGraph(feature, neighbours, difference) {
  const places = [
      [-1, 0],
      [1, 0],
      [-1, -1],
      [1, -1],
      [-1, 1],
      [1, 1],
      [0, -1],
      [0, 1],
    ],
    rows = neighbours.length > 4 ? 3 : neighbours.length > 2 ? 2 : 1;
  const at = ([column, row]) => ({ x: 450 + 335 * column, y: 65 + 140 * (row + (rows > 1)) });
  const node = (each, place, caption) => {
    const { x, y } = at(place),
      hit = data.best[each];
    return svg(
      "foreignObject",
      { x: x - 105, y: y - 58, width: 210, height: 116 },
      html(
        "button",
        {
          class: `node ${bandOf(data.bestProbability[each])}`,
          disabled: each === feature && "",
          title: labelOf(each),
          onclick: () => goTo(each),
        },
        hit >= 0 ? drawStructure(smilesOf(hit)) : html("div", { class: "structure" }, `m/z ${fixed(data.mz[each], 4)}`),
        html("b", {}, labelOf(each)),
        html("span", {}, caption),
      ),
    );
  };
  const centre = at([0, 0]);
  return svg(
    "svg",
    { class: "graph", viewBox: `0 0 900 ${140 * rows - 10}` },
    neighbours.map(({ links }, i) =>
      links.map(({ relation, weight }, k) => {
        const angle = bearing(centre, at(places[i])) + Math.PI / 2;
        const [a, b] = [centre, at(places[i])].map((end) => step(end, angle, 6 * k - 3 * (links.length - 1)));
        return svg("path", {
          class: `edge ${relation}`,
          d: `M${a.x} ${a.y}L${b.x} ${b.y}`,
          "stroke-width": 1 + 2.5 * Math.min(1, Math.abs(weight) || 0),
        });
      }),
    ),
    node(feature, [0, 0], "this feature"),
    neighbours.map(({ other }, i) =>
      node(
        other,
        places[i],
        [data.id[other], `Δ ${difference(other)}`, percent(data.bestProbability[other])].filter(Boolean).join(" · "),
      ),
    ),
  );
}
