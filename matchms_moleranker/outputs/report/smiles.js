// SMILES to a graph. Atoms are numbered as RDKit numbers them: by appearance, with plain [H] left out.

const SMILES_TOKEN = /\[[^\]]*\]|Br|Cl|%\(\d+\)|%\d\d|->|<-|./g;
const BRACKET_ATOM = /^\[(\d*)([A-Z][a-z]?|[a-z]{1,2}|\*)(?:@(?:@|[A-Z]{2}\d+)?)?(H\d*)?([+-]\d+|\++|-+)?(?::\d+)?\]$/;
const BOND_ORDERS = { "-": 1, "/": 1, "\\": 1, ":": 1, "~": 1, "->": 1, "<-": 1, "=": 2, "#": 3, $: 3 };
const VALENCES = {
  B: [3],
  C: [4],
  N: [3, 5],
  O: [2],
  P: [3, 5],
  S: [2, 4, 6],
  F: [1],
  Cl: [1],
  Br: [1],
  I: [1],
  As: [3, 5],
  Se: [2, 4, 6],
  Te: [2, 4, 6],
  Si: [4],
  "*": [0],
};

function parseAtom(token) {
  const parts = token[0] === "[" ? BRACKET_ATOM.exec(token) : [token, "", token];
  if (!parts) throw new Error(`unknown atom ${token}`);
  const [, isotope, symbol, hydrogens, sign = ""] = parts;
  const element = symbol[0].toUpperCase() + symbol.slice(1);
  if (token[0] !== "[" && !VALENCES[element]) throw new Error(`unknown atom ${token}`);
  return {
    element,
    isotope,
    aromatic: symbol !== element,
    hydrogens: token[0] !== "[" ? null : hydrogens ? Number(hydrogens.slice(1) || 1) : 0,
    charge: (sign[0] === "-" ? -1 : 1) * (Number(sign.slice(1)) || sign.length),
    bonds: [],
    neighbours: [],
    index: 0,
    x: NaN,
    y: NaN,
  };
}

/** Returns {atoms, bonds}. Atoms know their `index`, `bonds` and `neighbours`; bonds have atoms `a` and `b`. */
function parseSmiles(smiles) {
  const atoms = [],
    bonds = [],
    branches = [],
    open = new Map();
  let previous = null,
    symbol = "";
  const connect = (a, b, written) => {
    const slope = { "/": 1, "\\": -1 }[written] ?? 0;
    const bond = { a, b, order: BOND_ORDERS[written] ?? 1, slope, inRing: false, geometry: null };
    bonds.push(bond);
    a.bonds.push(bond);
    b.bonds.push(bond);
  };
  for (const token of smiles.trim().split(/\s/)[0].match(SMILES_TOKEN)) {
    if (token in BOND_ORDERS) {
      symbol = token;
      continue;
    }
    if (token === "(") branches.push(previous);
    else if (token === ")") previous = branches.pop();
    else if (token === ".") previous = null;
    else if (/^[%\d]/.test(token)) {
      const label = Number(token.replace(/\D/g, "")),
        first = open.get(label);
      if (!open.delete(label)) open.set(label, { atom: previous, symbol });
      else if (symbol) connect(previous, first.atom, symbol);
      else connect(first.atom, previous, first.symbol);
    } else {
      const atom = parseAtom(token);
      atoms.push(atom);
      if (previous) connect(previous, atom, symbol);
      previous = atom;
    }
    symbol = "";
  }
  if (open.size || branches.length) throw new Error("unclosed ring or branch");
  bonds.filter((bond) => bond.order === 2).forEach(readGeometry);
  const molecule = withoutHydrogens(atoms, bonds);
  kekulise(molecule);
  for (const atom of molecule.atoms) atom.hydrogens ??= freeValence(atom);
  return molecule;
}

const otherEnd = (bond, atom) => (bond.a === atom ? bond.b : bond.a);
const isPlainHydrogen = (atom) =>
  atom.element === "H" && !atom.isotope && atom.bonds.length === 1 && otherEnd(atom.bonds[0], atom).element !== "H";

/** Gives a double bond with stated geometry `geometry`: a heavy neighbour of each end, and whether they are cis. */
function readGeometry(bond) {
  const [first, second] = [bond.a, bond.b].map((end) => {
    const others = end.bonds.filter((other) => other !== bond);
    const marked = others.find((other) => other.slope);
    const heavy = others.find((other) => !isPlainHydrogen(otherEnd(other, end)));
    if (!marked || !heavy) return null;
    return {
      atom: otherEnd(heavy, end),
      side: marked.slope * (marked.a === end ? 1 : -1) * (heavy === marked ? 1 : -1),
    };
  });
  if (first && second) bond.geometry = { from: first.atom, to: second.atom, cis: first.side === second.side };
}

function withoutHydrogens(allAtoms, allBonds) {
  const dropped = new Set(allAtoms.filter(isPlainHydrogen));
  const kept = (bond) => !dropped.has(bond.a) && !dropped.has(bond.b);
  const atoms = allAtoms.filter((atom) => !dropped.has(atom));
  atoms.forEach((atom, index) => {
    const bonds = atom.bonds.filter(kept),
      lost = atom.bonds.length - bonds.length;
    if (atom.hydrogens !== null || (lost && atom.aromatic)) atom.hydrogens += lost;
    Object.assign(atom, { index, bonds, neighbours: bonds.map((bond) => otherEnd(bond, atom)) });
  });
  return { atoms, bonds: allBonds.filter(kept) };
}

function freeValence(atom) {
  const used = sum(atom.bonds.map((bond) => bond.order)) + atom.hydrogens;
  const shift = atom.element === "C" ? -Math.abs(atom.charge) : atom.element === "B" ? -atom.charge : atom.charge;
  const valence = (VALENCES[atom.element] ?? []).map((usual) => usual + shift).find((allowed) => allowed >= used);
  return valence === undefined ? 0 : valence - used;
}

/** Pairs the aromatic atoms that lack a bond by double bonds in rings, the most constrained atom first. */
function kekulise(molecule) {
  molecule.rings = findRings(molecule);
  const waiting = new Set(molecule.atoms.filter((atom) => atom.aromatic && freeValence(atom) > 0));
  const choices = (atom) => atom.bonds.filter((bond) => bond.inRing && waiting.has(otherEnd(bond, atom)));
  let steps = 5000;
  const pair = () => {
    if (!waiting.size) return true;
    const atom = least([...waiting], (each) => choices(each).length);
    return (
      steps-- > 0 &&
      choices(atom).some((bond) => {
        waiting.delete(bond.a);
        waiting.delete(bond.b);
        if (pair()) return (bond.order = 2);
        waiting.add(bond.a).add(bond.b);
        return false;
      })
    );
  };
  if (!pair()) throw new Error("no Kekulé form");
}
