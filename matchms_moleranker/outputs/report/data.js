// The run, unpacked into columns (payload.py names them). Features, hits, peaks and fragments are row numbers.

const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};
const LIKELY = 80, // per cent
  POSSIBLE = 50;
const data = {};

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text); // far quicker, but only since 2025
  const binary = atob(text),
    bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function inflate(bytes) {
  const inflater = new DecompressionStream("deflate"),
    writer = inflater.writable.getWriter();
  writer.write(bytes);
  writer.close();
  return new Response(inflater.readable).arrayBuffer();
}

async function unpack(template) {
  const { column, kind, packing } = template.dataset,
    bytes = fromBase64(template.content.textContent),
    buffer = packing === "deflate" ? await inflate(bytes) : bytes.buffer;
  data[column] =
    kind === "text" ? new TextDecoder().decode(buffer).split("\n").slice(0, -1) : new ARRAY_TYPES[kind](buffer);
  template.remove();
}

/** Turns the sizes of consecutive groups into a function from a group to its rows. */
function rowsOfGroups(counts) {
  const starts = new Uint32Array(counts.length + 1);
  counts.forEach((count, i) => (starts[i + 1] = starts[i] + count));
  return Object.assign((group) => range(counts[group], starts[group]), { starts });
}

async function loadData() {
  Object.assign(data, JSON.parse(byId("payload").textContent));
  byId("payload").remove();
  await Promise.all([...document.querySelectorAll("template[data-column]")].map(unpack));
  data.features = range(data.id.length);
  data.hitsOf = rowsOfGroups(data.hitCount);
  data.peaksOf = rowsOfGroups(data.peakCount);
  data.referencePeaksOf = rowsOfGroups(data.referenceCount);
  data.fragmentsOf = rowsOfGroups(data.fragmentCount);
  data.atomsOf = rowsOfGroups(data.atomCount);
  data.evidence = data.evidenceNames.map((_, i) => data[`evidence${i}`]);
  data.results = data.resultNames.map((_, i) => data[`result${i}`]);
  data.resultsByName = new Map(data.resultNames.map((name, i) => [name, data.results[i]]));
  data.compounds = data.features.filter(isRepresentative);
  data.best = Int32Array.from(data.features, (feature) => (data.hitCount[feature] ? data.hitsOf.starts[feature] : -1));
  data.bestProbability = Float32Array.from(data.best, (hit) => data.probability[hit] ?? NaN);
}

const resultOf = (name, feature) => data.resultsByName.get(name)?.[feature] ?? "";
const isRepresentative = (feature) => data.representative[feature] === feature;
const smilesOf = (hit) => data.structures[data.structure[hit]] ?? "";
const formulaOf = (hit) => data.formulas[data.formula[hit]] ?? "";
const adductOf = (hit) => data.adducts[data.adduct[hit]] ?? "";
const inchikeyOf = (hit) => data.inchikeys[data.inchikey[hit]] ?? "";
const nameOf = (hit) => data.names[data.name[hit]] || (hit >= 0 ? `Unnamed ${formulaOf(hit)}` : "");
const bandOf = (p) =>
  wholePercent(p) >= LIKELY ? "likely" : wholePercent(p) >= POSSIBLE ? "possible" : p >= 0 ? "unsure" : "unranked";
const bandOfFeature = (feature) => bandOf(data.bestProbability[feature]);
const isBackground = (feature) =>
  data.blankMean?.[feature] > 0 && data.sampleMean[feature] < data.blankFold * data.blankMean[feature];

const probabilityBar = (p, tone) =>
  html("span", { class: `probability ${tone || bandOf(p)}`, style: `--share:${100 * (p || 0)}%` }, percent(p));
