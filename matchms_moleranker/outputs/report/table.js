// The feature table. Only the rows in view exist in the page.

const ROW_HEIGHT = 26;
const listing = { rows: [], band: "", column: null, descending: true, current: -1, matchedHits: new Map() };

const COLUMNS = [
  { title: "Feature", width: "68px", key: (f) => data.id[f], compare: naturally },
  { title: "m/z", width: "84px", number: true, key: (f) => data.mz[f], show: (mz) => fixed(mz, 4) },
  {
    title: "RT",
    width: "50px",
    number: true,
    key: (f) => data.rt[f],
    show: (rt) => fixed(rt, 2),
    help: "Retention time in minutes",
  },
  {
    title: "Best candidate",
    width: "minmax(90px, 1fr)",
    key: (f) => nameOf(data.best[f]),
    show: (_, f) => labelOf(f),
    compare: naturally,
  },
  { title: "Adduct", leastWindow: 1450, width: "84px", key: (f) => adductOf(data.best[f]), compare: naturally },
  {
    title: "Mean",
    width: "58px",
    number: true,
    descending: true,
    key: (f) => data.sampleMean[f],
    show: roughly,
    help: "Mean abundance in the samples",
    needs: "sampleMean",
  },
  {
    title: "Prob.",
    width: "62px",
    descending: true,
    key: (f) => data.bestProbability[f],
    show: probabilityBar,
    help: "Probability that the best candidate is right",
  },
];
const shownColumns = () =>
  COLUMNS.filter((column) => (!column.needs || data[column.needs]) && innerWidth >= (column.leastWindow ?? 0));

function setUpTable() {
  const longestId = data.id.reduce((longest, id) => Math.max(longest, id.length), 0);
  COLUMNS[0].width = `${Math.min(150, Math.max(66, 14 + 7.5 * longestId))}px`;
  byId("hide-blanks").parentElement.hidden = !data.roles.includes("blank");
  for (const id of ["search", "all-ranks", "hide-blanks"]) byId(id).oninput = filterRows;
  byId("viewport").onscroll = drawRows;
  onresize = () => [drawHeadings(), drawRows(), drawMap(listing.rows, listing.current)];
  sortBy(COLUMNS.at(-1));
}

function sortBy(column) {
  listing.descending = column === listing.column ? !listing.descending : Boolean(column.descending);
  listing.column = column;
  const keys = data.features.map(column.key),
    sign = listing.descending ? -1 : 1,
    compare = column.compare ?? ((a, b) => a - b);
  const missing = (feature) => keys[feature] === "" || Number.isNaN(keys[feature]);
  listing.sorted = [
    ...data.features.filter((feature) => !missing(feature)).sort((a, b) => sign * compare(keys[a], keys[b])),
    ...data.features.filter(missing),
  ];
  drawHeadings();
  filterRows();
}

function drawHeadings() {
  byId("table").style.setProperty(
    "--columns",
    shownColumns()
      .map((column) => column.width)
      .join(" "),
  );
  fill(
    byId("columns"),
    shownColumns().map((each) =>
      html(
        "button",
        { class: each.number && "number", title: each.help, onclick: () => sortBy(each) },
        each.title,
        each === listing.column && (listing.descending ? "▾" : "▴"),
      ),
    ),
  );
}

function setBand(band) {
  listing.band = band === listing.band ? "" : band;
  for (const tile of byId("tiles").children) tile.setAttribute("aria-pressed", tile.dataset.band === listing.band);
  filterRows();
}

/** A test for features. Numbers find ids and m/z values; other text finds ids, statuses and candidates. */
function searchFor(query, allRanks) {
  if (/^\d+([.,]\d+)?$/.test(query)) {
    const mz = Number(query.replace(",", ".")),
      decimals = query.split(/[.,]/)[1]?.length ?? 0;
    const near = (value) =>
      value >= mz - Math.max(0.5 * 10 ** -decimals, 1e-5 * mz) && value < mz + Math.max(10 ** -decimals, 1e-5 * mz);
    return (feature) => data.id[feature] === query || near(data.mz[feature]);
  }
  const pattern = new RegExp(query.replace(/[^\w\s]/g, "\\$&"), "i"),
    plainFormula = query.toLowerCase();
  const remembered = (texts, test) => {
    const verdicts = new Int8Array(texts.length);
    return (code) => (verdicts[code] ||= test(texts[code]) ? 1 : -1) > 0;
  };
  const tests = [
    [data.name, remembered(data.names, (name) => pattern.test(name))],
    [data.formula, remembered(data.formulas, (formula) => formula.toLowerCase() === plainFormula)],
    [data.adduct, remembered(data.adducts, (adduct) => adduct === query)],
    [data.inchikey, remembered(data.inchikeys, (key) => query.length >= 6 && key.startsWith(query))],
    [data.structure, remembered(data.structures, (smiles) => smiles === query)],
  ];
  return (feature) => {
    const hits = data.hitsOf(feature).slice(0, allRanks ? undefined : 1);
    const hit = hits.find((each) => tests.some(([codes, test]) => test(codes[each])));
    if (hit !== undefined) listing.matchedHits.set(feature, hit);
    return (
      hit !== undefined ||
      pattern.test(data.id[feature]) ||
      (!hits.length && (pattern.test(data.status[feature]) || pattern.test(inWords(data.status[feature]))))
    );
  };
}

function filterRows() {
  const query = byId("search").value.trim(),
    hideBlanks = byId("hide-blanks").checked;
  const found = query ? searchFor(query, byId("all-ranks").checked) : () => true;
  listing.matchedHits.clear();
  listing.rows = listing.sorted.filter(
    (feature) =>
      (!listing.band || bandOf(data.bestProbability[feature]) === listing.band) &&
      !(hideBlanks && isBackground(feature)) &&
      found(feature),
  );
  fill(byId("count"), counted(listing.rows.length, "feature"));
  byId("rows").style.height = `${listing.rows.length * ROW_HEIGHT}px`;
  byId("viewport").scrollTop = 0;
  drawRows();
  drawMap(listing.rows, listing.current);
}

function drawRows() {
  const viewport = byId("viewport"),
    first = Math.max(0, Math.floor(viewport.scrollTop / ROW_HEIGHT) - 5);
  const inView = listing.rows.slice(first, first + Math.ceil(viewport.clientHeight / ROW_HEIGHT) + 10);
  fill(
    byId("rows"),
    inView.map((feature, i) =>
      html(
        "div",
        {
          class: data.best[feature] < 0 ? "row faint" : data.generated[data.best[feature]] ? "row generated" : "row",
          role: "option",
          "aria-selected": String(feature === listing.current),
          style: `top:${(first + i) * ROW_HEIGHT}px`,
          onclick: () => goTo(feature),
        },
        shownColumns().map((column) => {
          const key = column.key(feature),
            content = column.show ? column.show(key, feature) : key;
          return html(
            "div",
            { class: column.number && "number", title: typeof content === "string" && content },
            content,
          );
        }),
      ),
    ),
  );
}

function scrollToCurrent() {
  const viewport = byId("viewport"),
    top = listing.rows.indexOf(listing.current) * ROW_HEIGHT;
  if (top >= 0)
    viewport.scrollTop = Math.min(top, Math.max(viewport.scrollTop, top + ROW_HEIGHT - viewport.clientHeight));
  drawRows();
}
