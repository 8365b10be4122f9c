// The demo. A request's id is in the address, so its result outlasts a reload or a network cut.
// A follow-up question is a request of its own, which replaces the report only once it is answered.
const RESULTS = { report: reportOf, question: ({ id }) => change({ report: id, question: "" }, true), mask: cardsOf };
const followed = {};
const isOpen = (request) => ["waiting", "running"].includes(request.state);
const bringIntoView = (part) => document.activeElement.matches("textarea") || part.scrollIntoView({ block: "nearest" });

// The server lets only the tab that sent a request cancel it.
let sender = crypto.getRandomValues(new Uint32Array(4)).join("-");
try {
  sender = sessionStorage.sender ??= sender;
} catch {} // a frame may be denied storage
const askDemo = (path, options) => ask(`demo/${path}`, { headers: { sender }, ...options });
const cancel = (id, unlessShared) =>
  askDemo(`${encodeURIComponent(id)}/cancel?unless_shared=${unlessShared}`, { method: "POST" }).catch(() => {});

function reportOf({ id, result }) {
  const onsubmit = (event) => send(event, "question", `${id}/ask`);
  return [
    html("p", { class: "actions" },
      html("a", { href: `demo/${id}/report.html`, target: "_blank" }, "Open in a tab, to print"),
      "Download:", result.files.map((name) => html("a", { href: `demo/${id}/${name}`, download: name }, name))),
    html("form", { class: "controls", onsubmit },
      html("label", {}, "Ask these documents", html("input", { name: "questions", required: true })),
      html("button", {}, "Ask"), html("div", { class: "notice" })),
    html("div", { id: "question", class: "request" }),
    result.warnings.map(warning),
    html("iframe", { src: `demo/${id}/report.html#${result.section}`, title: "The report", sandbox: "allow-scripts" }),
  ];
}

function cardsOf({ result }) {
  const bar = ([word, share]) =>
    html("div", { class: "bar", style: `--share: ${100 * share}%` }, html("span", {}, word), html("span", {}, `${(100 * share).toFixed(1)}%`));
  const card = ({ name, words, failure }) => html("article", {}, html("h3", {}, name), failure && warning(failure), words.map(bar));
  return html("div", { class: "cards" }, result.map(card));
}

function drawRequest(kind, place, request) {
  const title = kind !== "question" && request.title && html("h2", {}, request.title);
  if (!isOpen(request)) {
    replace(place, title, request.state === "done" ? RESULTS[kind](request) : warning(request.message));
    return bringIntoView(place.querySelector("iframe") ?? place);
  }
  // The button stays while the progress changes, so that it keeps the keyboard's focus.
  const isNew = !place.hasChildNodes();
  if (isNew) {
    const button = html("button", { onclick: () => cancel(request.id, false) }, "Cancel");
    const bar = html("progress", { value: 0, "aria-label": "Progress" });
    replace(place, title, html("div", { class: "actions" }, bar, html("small"), button), html("p", { role: "status" }));
  }
  if (request.share) place.querySelector("progress").value = request.share;
  place.querySelector("small").textContent = request.elapsed ?? "";
  place.querySelector("button").hidden = !request.is_mine;
  place.querySelector("[role=status]").textContent = request.message;
  if (isNew) bringIntoView(place);
}

async function follow(kind, id) {
  const mine = (followed[kind] = { id });
  document.getElementById(kind)?.replaceChildren();
  const cut = { id, state: "running", message: "The server does not answer. Your work goes on there, and this page keeps asking." };
  while (id && followed[kind] === mine) {
    const request = await askDemo(encodeURIComponent(id)).catch(() => cut), place = document.getElementById(kind);
    // In a hidden view, the report could not scroll to its section.
    if (followed[kind] === mine && place?.offsetParent) {
      drawRequest(kind, place, request);
      if (!isOpen(request)) return;
    }
    await new Promise((wake) => setTimeout(wake, 500));
  }
}

function bodyOf(form) {
  const body = new FormData(form), text = form.elements.text?.value;
  if (!form.elements.files?.files.length) body.delete("files");
  body.delete("text"); // a field may have 1 MB, and a file more
  if (text?.trim()) body.append("files", new File([text], form.dataset.pasted));
  return body;
}

// Earlier work and its result stay until the server has accepted the new input.
async function send(event, kind, path = kind) {
  event.preventDefault();
  const form = event.target, body = bodyOf(form), notice = form.querySelector(".notice"), mine = (send[kind] = {});
  const tell = (message) => (replace(notice, message), bringIntoView(notice));
  if (body.getAll("files").reduce((sum, file) => sum + file.size, 0) > form.dataset.maxBytes) {
    return tell(warning(`These files are over the limit of ${form.dataset.maxBytes / 1e6} MB.`));
  }
  tell(html("p", { role: "status" }, "Sending"));
  const { id, message } = await askDemo(path, { method: "POST", body, signal: null }).catch(() => ({}));
  if (send[kind] !== mine || !form.isConnected) return id && cancel(id, false);
  if (!id) return tell(warning(message ?? "Your input did not reach the server. Check the connection, choose any file again, and send it once more."));
  const changes = kind === "report" ? { report: id, question: "" } : { [kind]: id };
  for (const each in changes) if (followed[each].id) cancel(followed[each].id, true);
  replace(notice);
  change(changes);
}

function listFiles(input) {
  const remove = (file) => {
    const kept = new DataTransfer();
    for (const each of input.files) if (each !== file) kept.items.add(each);
    input.files = kept.files;
    listFiles(input);
    input.focus();
  };
  const button = (file) => html("button", { type: "button", onclick: () => remove(file) }, `Remove ${file.name}`);
  replace(document.getElementById("chosen-files"), [...input.files].map(button));
}

for (const form of document.querySelectorAll("form[data-kind]")) {
  const { files } = form.elements;
  form.onsubmit = (event) => send(event, form.dataset.kind);
  if (files) files.onchange = () => listFiles(files);
}
watchers.push((asked) => {
  for (const kind in RESULTS) if (!followed[kind] || asked[kind] !== followed[kind].id) follow(kind, asked[kind]);
});
