// The demo. A job's id is in the address, so its result outlasts a reload or a network cut.
const RESULTS = { report: reportOf, mask: cardsOf };
const followed = {};
const isOpen = (job) => ["waiting", "running"].includes(job.state);
const cancel = (id) => ask(`demo/${id}/cancel`, { method: "POST" }).catch(() => {});

function reportOf({ id, result }) {
  const onsubmit = (event) => {
    event.preventDefault();
    send("report", `demo/${id}/ask`, new FormData(event.target));
  };
  return [
    result.skipped.map((cause) => warning(`Skipped: ${cause}`)),
    html("p", { class: "actions" }, "Download:", result.files.map((name) => html("a", { href: `demo/${id}/${name}`, download: name }, name))),
    html("form", { class: "controls", onsubmit },
      html("label", { class: "wide" }, "Ask these documents", html("input", { name: "questions", required: true })), html("button", {}, "Ask")),
    html("iframe", { src: `demo/${id}/report.html`, title: "The report", sandbox: "allow-scripts" }),
  ];
}

function cardsOf({ result }) {
  const bar = ([word, share]) =>
    html("div", { class: "bar", style: `--share: ${100 * share}%` }, html("span", {}, word), html("span", {}, `${(100 * share).toFixed(1)}%`));
  const card = ({ name, words, failure }) => html("article", {}, html("h3", {}, name), failure && warning(failure), words.map(bar));
  return html("div", { class: "cards" }, result.map(card));
}

function drawJob(kind, job) {
  const place = document.getElementById(kind), title = job.title && html("h2", {}, job.title);
  if (!isOpen(job)) return replace(place, title, job.state === "done" ? RESULTS[kind](job) : warning(job.message));
  // The button stays while the progress changes, so that it keeps the keyboard's focus.
  if (place.querySelector("progress")?.dataset.job !== job.id) {
    const button = job.id && html("button", { onclick: () => cancel(job.id) }, "Cancel");
    replace(place, title, html("div", { class: "actions" }, html("progress", { "data-job": job.id, "aria-label": "Progress" }), button), html("p", { role: "status" }));
  }
  const bar = place.querySelector("progress");
  if (job.share) bar.value = job.share;
  place.querySelector("[role=status]").textContent = job.message;
}

async function follow(kind, id) {
  followed[kind] = id;
  if (!id) return replace(document.getElementById(kind));
  const cut = { id, state: "running", message: "The server does not answer. Your work goes on there, and this page keeps asking." };
  for (let job = cut; isOpen(job); await new Promise((wake) => setTimeout(wake, 700))) {
    job = await ask(`demo/${encodeURIComponent(id)}`).catch(() => cut);
    if (followed[kind] !== id) return;
    drawJob(kind, job);
  }
}

// New input ends the earlier job and clears its result, which can so never stand under another file's name.
async function send(kind, address, body, refusal) {
  if (followed[kind]) cancel(followed[kind]);
  change({ [kind]: "" });
  if (refusal) return drawJob(kind, { message: refusal });
  const mine = (send[kind] = {});
  replace(document.getElementById(kind), html("p", { role: "status" }, "Sending."));
  const job = await ask(address, { method: "POST", body, signal: null }).catch(() => ({
    message: "Your input did not reach the server. Check the connection, choose any file again, and send it once more.",
  }));
  if (send[kind] !== mine) return job.id && cancel(job.id);
  if (job.id) change({ [kind]: job.id }, true);
  else drawJob(kind, job);
}

for (const form of document.forms) {
  form.onsubmit = (event) => {
    event.preventDefault();
    const body = new FormData(form), files = [...(form.elements.files?.files ?? [])], address = form.getAttribute("action");
    if (!files.length) body.delete("files");
    const isLarge = files.reduce((sum, file) => sum + file.size, 0) > form.dataset.maxBytes;
    send(address.split("/")[1], address, body, isLarge && `These files are over the limit of ${form.dataset.maxBytes / 1e6} MB.`);
  };
}
watchers.push((asked) => {
  for (const kind in RESULTS) if (asked[kind] !== followed[kind]) follow(kind, asked[kind]);
});
