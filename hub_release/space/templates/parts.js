// Small pieces of the page. Text only ever enters as text nodes, so names stay text.
const GAP = "–";

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (parent, ...children) => parent.replaceChildren(...children.flat(Infinity).filter(Boolean));

const quiet = (...words) => html("p", { class: "quiet" }, words);
const warning = (message) => html("p", { class: "warning", role: "alert" }, message);
const bullets = (lines) => lines.length && html("ul", {}, lines.map((line) => html("li", {}, line)));
const facts = (pairs) =>
  html("dl", {}, Object.entries(pairs).map(([name, value]) => value && [html("dt", {}, name), html("dd", {}, value)]));
const signed = (number) => (number > -0.05 ? "+" : "-") + Math.abs(number).toFixed(1);
const size = (count) => count && new Intl.NumberFormat("en", { notation: "compact" }).format(count);
const minutes = (seconds) => seconds && (seconds < 6 ? `${+seconds.toPrecision(2)} s` : `${+(seconds / 60).toPrecision(2)} min`);
const breakable = (name) => name.split(/(?<=[_/])/).map((part) => [part, html("wbr")]);

function plainTable(columns, rows) {
  const head = html("tr", {}, columns.map((name) => html("th", { scope: "col" }, breakable(name))));
  const body = rows.map(([name, ...cells]) =>
    html("tr", {}, html("th", { scope: "row" }, breakable(name)), cells.map((cell) => html("td", {}, cell))),
  );
  return html("div", { class: "scroll", tabindex: 0 }, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}

function copyButton(label, text) {
  const copy = ({ target }) =>
    Promise.resolve()
      .then(() => navigator.clipboard.writeText(text()))
      .then(() => "Copied", () => "Select it, and copy it by hand")
      .then((outcome) => (target.textContent = outcome));
  return html("button", { onclick: copy, "aria-live": "polite" }, label);
}
const code = (text, label) => html("div", { class: "code" }, html("pre", {}, text), copyButton(label, () => text));

// A link to this view with some of its address changed. `change` is in address.js.
function link(changes, attributes, ...children) {
  const onclick = (event) => {
    event.currentTarget.setAttribute("href", addressWith(changes));
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    change(changes);
  };
  return filled(attributes.svg ? svg("a") : html("a"), { href: addressWith(changes), onclick, ...attributes, svg: null }, children);
}

// A refusal comes as JSON too. A network fault, or a proxy's own page, throws.
const ask = (address, options) => fetch(address, { signal: AbortSignal.timeout(30000), ...options }).then((answer) => answer.json());
