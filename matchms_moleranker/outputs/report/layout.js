// 2D coordinates of a whole molecule: ring systems joined by zigzag chains, then untangled and laid flat.

const SIXTH = Math.PI / 3;
const CLASH = 0.72;

function layOut(molecule) {
  const waiting = new Set(molecule.atoms);
  let left = 0;
  for (const start of waiting) {
    const atoms = [...reach(start, () => true).keys()];
    atoms.forEach((atom) => waiting.delete(atom));
    const branches = grow(atoms, molecule.rings);
    for (const { bond, atoms: beyond } of branches) {
      if (bond.geometry && !hasStatedGeometry(bond)) mirror(beyond, bond);
    }
    untangle(atoms, branches);
    layFlat(atoms);
    const box = bounds(atoms);
    moveTo(
      atoms,
      atoms.map(({ x, y }) => ({ x: x - box.left + left, y: y - (box.top + box.bottom) / 2 })),
    );
    left += box.right - box.left + 2;
  }
  return molecule;
}

function bounds(points) {
  const xs = points.map((p) => p.x),
    ys = points.map((p) => p.y);
  return { left: Math.min(...xs), right: Math.max(...xs), top: Math.min(...ys), bottom: Math.max(...ys) };
}

function rotate(atoms, { x, y }, angle) {
  const cos = Math.cos(angle),
    sin = Math.sin(angle);
  for (const atom of atoms) {
    [atom.x, atom.y] = [x + cos * (atom.x - x) - sin * (atom.y - y), y + sin * (atom.x - x) + cos * (atom.y - y)];
  }
}

function shift(atoms, angle, length) {
  moveTo(
    atoms,
    atoms.map((atom) => step(atom, angle, length)),
  );
}

function mirror(atoms, { a, b }) {
  const { x, y } = a,
    cos = Math.cos(2 * bearing(a, b)),
    sin = Math.sin(2 * bearing(a, b));
  for (const atom of atoms) {
    [atom.x, atom.y] = [x + cos * (atom.x - x) + sin * (atom.y - y), y + sin * (atom.x - x) - cos * (atom.y - y)];
  }
}

/** Places a connected molecule outwards from its largest ring system. Returns what hangs on each bond outside rings. */
function grow(atoms, rings) {
  const systemOf = (atom) => [...reach(atom, (bond) => bond.inRing).keys()];
  const branches = [];
  const place = (entry, from, angle, turn) => {
    const system = systemOf(entry),
      exits = new Map();
    if (system.length > 1) {
      layOutRingSystem(
        system,
        rings.filter((ring) => system.includes(ring[0])),
      );
      for (const atom of system) exits.set(atom, ringExits(atom, system, rings));
    } else Object.assign(entry, { x: 0, y: 0 });
    const spin = from && system.length > 1 ? angle + Math.PI - exits.get(entry).shift() : 0;
    if (from) {
      const target = step(from, angle);
      rotate(system, entry, spin);
      shift(system, bearing(entry, target), distance(entry, target));
    }
    for (const atom of system) {
      const children = atom.bonds
        .filter((bond) => !bond.inRing && otherEnd(bond, atom) !== from)
        .map((bond) => ({
          bond,
          root: atom,
          atoms: [...reach(otherEnd(bond, atom), (other) => other !== bond).keys()],
        }))
        .sort((a, b) => b.atoms.length - a.atoms.length);
      const turns = chainTurns(atom, turn);
      children.forEach((child, i) => {
        branches.push(child);
        if (system.length > 1) place(child.atoms[0], atom, exits.get(atom)[i] + spin, 1);
        else place(child.atoms[0], atom, angle + turns[i], -Math.sign(turns[i]) || turn);
      });
    }
  };
  const chainEnd = [...reach(atoms[0], () => true).keys()].at(-1);
  place(
    least([chainEnd, ...atoms], (atom) => -systemOf(atom).length),
    null,
    0,
    1,
  );
  return branches;
}

/** The changes of direction at a chain atom, for its branches from the largest to the smallest. */
function chainTurns(atom, turn) {
  const degree = atom.bonds.length;
  if (degree === 2 && sum(atom.bonds.map((bond) => bond.order)) > 3) return [0];
  const phosphoanhydride =
    degree === 2 && atom.element === "O" && atom.neighbours.every((next) => next.element === "P");
  if (phosphoanhydride) return [0];
  if (degree === 4 && atom.element === "C" && atom.neighbours.filter((next) => next.bonds.length === 1).length === 2) {
    return [1, -0.4, -1.6].map((share) => share * turn * SIXTH);
  }
  if (degree <= 3) return [turn * SIXTH, -turn * SIXTH];
  const slots = range(degree - 1).map((i) => Math.PI * ((2 * (i + 1)) / degree - 1));
  return slots.sort((a, b) => Math.abs(a) - Math.abs(b)).map((slot) => (Math.abs(slot) < 1e-9 ? 0 : slot));
}

/** The directions of a ring atom's substituents: spread over the gap between its ring bonds that has most room. */
function ringExits(atom, system, rings) {
  const inside = atom.neighbours
    .filter((_, i) => atom.bonds[i].inRing)
    .sort((a, b) => bearing(atom, a) - bearing(atom, b));
  const count = atom.bonds.length - inside.length;
  const gaps = inside.map((next, i) => {
    const start = bearing(atom, next),
      width = (bearing(atom, ringAt(inside, i + 1)) - start + 2 * Math.PI) % (2 * Math.PI);
    const probe = step(atom, start + width / 2, 0.9);
    const enclosed = rings.some(
      (ring) =>
        ring.length <= LARGEST_PLAIN_RING && ring.includes(atom) && encloses(ring, step(atom, start + width / 2, 0.3)),
    );
    return { start, width, cost: sum(system.map((other) => 1 / (distance(probe, other) ** 4 + 0.01))) + 3 * enclosed };
  });
  const { start, width } = least(gaps, (gap) => gap.cost);
  return range(count).map((i) => start + (width * (i + 1)) / (count + 1));
}

function encloses(ring, point) {
  const ray = { a: point, b: step(point, 0.1234, 99) };
  return ring.filter((a, i) => crosses(ray, { a, b: ringAt(ring, i + 1) })).length % 2 === 1;
}

/** Mirrors branches, and if that is not enough bends and stretches their bonds, while it lessens the overlaps. */
function untangle(atoms, branches) {
  const bonds = [...new Set(atoms.flatMap((atom) => atom.bonds))];
  let culprits,
    budget = 1e7;
  const measure = () => {
    let total = 0;
    culprits = [];
    budget -= atoms.length ** 2;
    for (let i = 0; i < atoms.length; i++) {
      for (let j = 0; j < i; j++) {
        const squared = (atoms[i].x - atoms[j].x) ** 2 + (atoms[i].y - atoms[j].y) ** 2;
        if (squared < CLASH ** 2) {
          total += 1 + 6 * (CLASH - Math.sqrt(squared));
          culprits.push([atoms[i], atoms[j]]);
        } else if (
          squared < 0.9 &&
          atoms[i].element !== "C" &&
          atoms[j].element !== "C" &&
          !bondBetween(atoms[i], atoms[j])
        ) {
          total += 1.9 - squared; // two labels need more room
          culprits.push([atoms[i], atoms[j]]);
        } else if (squared < 0.99) total += 0.99 - squared;
        else total += 0.02 / squared;
      }
    }
    for (let i = 0; i < bonds.length; i++) {
      for (let j = 0; j < i; j++) {
        if (Math.abs(bonds[i].a.x - bonds[j].a.x) > 3 || !crosses(bonds[i], bonds[j])) continue;
        total += 2;
        culprits.push([bonds[i].a, bonds[j].a], [bonds[i].b, bonds[j].b]);
      }
    }
    return total;
  };
  const tryOut = (move) => {
    const saved = positions(atoms);
    move.apply();
    const cost = measure() + move.price;
    moveTo(atoms, saved);
    return cost;
  };
  for (const branch of branches) branch.members = new Set(branch.atoms);
  const flips = (branch) =>
    branch.bond.geometry || branch.atoms.length < 2
      ? []
      : [{ price: 0.01, apply: () => mirror(branch.atoms, branch.bond) }];
  const twoFlips = (branch, i, all) =>
    all
      .slice(0, i)
      .flatMap(flips)
      .flatMap((first) =>
        flips(branch).map((second) => ({ price: 0.02, apply: () => [first.apply(), second.apply()] })),
      );
  const swaps = (branch) =>
    branches
      .filter(
        (other) => other !== branch && other.root === branch.root && !other.root.bonds.some((bond) => bond.geometry),
      )
      .map((other) => ({
        price: 0.05,
        apply: () => {
          const angle = bearing(branch.root, other.atoms[0]) - bearing(branch.root, branch.atoms[0]);
          rotate(branch.atoms, branch.root, angle);
          rotate(other.atoms, branch.root, -angle);
        },
      }));
  const bends = (branch) => [
    ...[0.25, -0.25, 0.5, -0.5, 1.2, -1.2].map((share) => ({
      price: Math.abs(share),
      apply: () => rotate(branch.atoms, branch.root, share * SIXTH),
    })),
    ...[0.45, 1, -0.22].map((length) => ({
      price: 0.4 + Math.abs(length),
      apply: () => shift(branch.atoms, bearing(branch.root, branch.atoms[0]), length),
    })),
  ];
  const kinds = [(branch) => [...flips(branch), ...swaps(branch)], twoFlips, bends];
  for (let cost = measure(), kind = 0; culprits.length && kind < kinds.length && budget > 0; cost = measure()) {
    const involved = branches.filter(({ members, root }) =>
      culprits.some(([a, b]) => members.has(a) !== members.has(b) && a !== root && b !== root),
    );
    const moves = involved
      .flatMap(kinds[kind])
      .slice(0, 200)
      .map((move) => ({ move, cost: tryOut(move) }));
    const best = least(moves, (each) => each.cost);
    if (best?.cost < cost - 0.2) {
      best.move.apply();
      kind = 0;
    } else kind++;
  }
}

/** Turns the molecule so that it is wide rather than tall, with as many bonds as possible on the usual 30° grid. */
function layFlat(atoms) {
  const angles = atoms.flatMap((atom) => atom.neighbours.map((next) => 6 * bearing(atom, next)));
  const grid = SIXTH / 2 - Math.atan2(sum(angles.map(Math.sin)), sum(angles.map(Math.cos))) / 6;
  const size = (angle) => {
    const turned = positions(atoms);
    rotate(turned, atoms[0], angle);
    const box = bounds(turned);
    return Math.max((box.right - box.left + 1) / 1.6, box.bottom - box.top + 1) + 0.2 * (box.bottom - box.top);
  };
  rotate(
    atoms,
    atoms[0],
    least(
      [0, 1, 2].map((i) => grid + i * SIXTH),
      size,
    ),
  );
}
