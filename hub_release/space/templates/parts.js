// Builds elements. Text only ever enters as text nodes, so a model's name cannot become markup.
const MISSING = "–";

// Children may be nested in arrays. Those that are false or empty are left out.
const flatten = (children) => children.flat(Infinity).filter(Boolean);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...flatten(children));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function replace(parent, ...children) {
  parent.replaceChildren(...flatten(children));
}

const quiet = (...words) => html("p", { class: "quiet" }, words);
const warning = (message) => html("p", { class: "warning", role: "alert" }, message);
const externalLink = (href, text) => html("a", { href, target: "_blank", rel: "noopener" }, text);
const sizeText = (parameters) => new Intl.NumberFormat("en", { notation: "compact" }).format(parameters);

// Lets a long name wrap after each slash and underscore.
const breakable = (name) => name.split(/(?<=[_/])/).map((part) => [part, html("wbr")]);

// The attributes of a link that opens a model. address.js handles the click.
function modelLink(board, name) {
  return { href: `#${new URLSearchParams({ board: board.key, model: name })}`, "data-model": name };
}

function codeBlock(text, buttonName) {
  const button = html("button", { "data-copy": "true", "aria-label": buttonName }, "Copy");
  return html("div", { class: "code" }, html("pre", {}, text), button);
}

function plainTable(columns, rows) {
  const header = html("tr", {}, columns.map((name) => html("th", { scope: "col" }, name)));
  const drawRow = ([name, ...cells]) =>
    html("tr", {}, html("th", { scope: "row" }, breakable(name)), cells.map((cell) => html("td", {}, cell)));
  const table = html("table", {}, html("thead", {}, header), html("tbody", {}, rows.map(drawRow)));
  return html("div", { class: "scrolls", tabindex: 0 }, table);
}

async function copyText(button, text) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Copy it by hand";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 3000);
}
