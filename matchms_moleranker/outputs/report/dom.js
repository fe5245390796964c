// Small helpers. All text enters the page as text nodes, never as markup.

const range = (count, from = 0) => Array.from({ length: count }, (_, i) => from + i);
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The first item with the lowest cost; undefined if there are none. */
function least(items, cost) {
  let best, lowest;
  for (const item of items) {
    const value = cost(item);
    if (best === undefined || value < lowest - 1e-9) [best, lowest] = [item, value];
  }
  return best;
}

const present = (value) => value !== null && value !== undefined && value !== false;

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (present(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

const fixed = (value, decimals) =>
  Number.isFinite(value)
    ? value
        .toFixed(decimals)
        .replace(/^-(?=[0.]*$)/, "")
        .replace("-", "−")
    : "";
const signed = (value, decimals) => (value >= 0.5 * 10 ** -decimals ? "+" : "") + fixed(value, decimals);
const counted = (count, noun = "") => `${count.toLocaleString("en")} ${noun}${noun && count !== 1 ? "s" : ""}`.trim();
const percent = (p) => (!Number.isFinite(p) ? "" : p < 0.005 ? "<1%" : p >= 0.995 ? ">99%" : `${Math.round(100 * p)}%`);
const roughly = (value) => (value > 0 ? value.toExponential(1).replace("e+", "e") : value === 0 ? "0" : "");
const inWords = (key) => key.replaceAll("_", " ").replace(/\b(ms[12]|ccs)\b/g, (word) => word.toUpperCase());
const formulaText = (formula) =>
  formula
    .replace(/(?<=[A-Za-z)]\d*)\d/g, (digit) => "₀₁₂₃₄₅₆₇₈₉"[digit])
    .replace(/\+$/, "⁺")
    .replace(/-$/, "⁻");
const note = (...text) => html("p", { class: "note" }, text);
const panel = (id, title, aside, ...content) =>
  html("section", { class: "panel", id }, html("h3", {}, title, html("span", {}, aside)), content);

/** Round values between `low` and `high`, about `count` of them. */
function ticks(low, high, count) {
  const rough = (high - low) / count,
    decade = 10 ** Math.floor(Math.log10(rough));
  const size = decade * [1, 2, 5, 10].find((multiple) => multiple * decade >= rough),
    first = Math.ceil(low / size);
  return range(Math.floor(high / size) - first + 1, first).map((i) => Number((i * size).toPrecision(10)));
}
