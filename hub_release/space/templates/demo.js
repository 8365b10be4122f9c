// The demo. Each form sends one request to Gradio's queue, as gradio_client does.
const ENDPOINTS = document.getElementById("demo").dataset.endpoints.split(" ");
const NO_ANSWER = "The server does not answer. Check the connection, and send it again.";
const chosenClassifier = () => document.querySelector("[name=classifier]:checked").value;
const DEMO_FORMS = {
  label: { read: ({ text }) => [text.value, chosenClassifier()], draw: drawLabels },
  report: { read: async ({ files, questions }) => [await upload(files), chosenClassifier(), questions.value], draw: drawReport },
  fill_mask: { read: ({ sentence, first, second }) => [sentence.value, first.value, second.value], draw: drawMasks },
};
const openRequests = {}; // an AbortController, by endpoint

function drawLabels({ model, warnings, tasks, paragraphs }) {
  const drawAnswer = ([name, { labels }]) => {
    const { title, grade, score, precision, recall } = tasks[name];
    const testedLabels = labels.filter((label) => label in precision);
    const drawRates = (label) =>
      html("small", {}, `In tests, “${label}” was right ${precision[label].toFixed(0)}% of the time, and found ${recall[label].toFixed(0)}% of such texts.`);
    return html("tr", {},
      html("th", { scope: "row" }, title),
      html("td", {}, html("b", {}, labels.join(", ") || "none")),
      html("td", {}, score === null ? grade : `${grade} (F1 ${score.toFixed(0)})`, testedLabels.map(drawRates)));
  };
  const drawParagraph = (paragraph) =>
    html("article", {},
      html("blockquote", {}, paragraph.text),
      paragraph.warnings.map(warning),
      html("table", {}, html("tbody", {}, Object.entries(paragraph.answers).map(drawAnswer))));
  return [html("h2", {}, `Labelled by ${model}`), warnings.map(warning), paragraphs.map(drawParagraph)];
}

function drawReport({ model, documents, warnings, report, files }) {
  const drawDownload = ([name, { path }]) => html("a", { href: `gradio_api/file=${encodeURIComponent(path)}`, download: name }, name);
  return [
    html("h2", {}, `${documents.join(", ")}, labelled by ${model}`),
    warnings.map(warning),
    html("p", { class: "actions" },
      html("a", { href: report, target: "_blank" }, "Open in a tab, to print"), "Download:", Object.entries(files).map(drawDownload)),
    html("iframe", { src: report, title: "The report", sandbox: "allow-scripts" }),
  ];
}

function drawMasks({ models }) {
  const drawBar = ([word, probability]) =>
    html("div", { class: "bar", style: `--share: ${100 * probability}%` },
      html("span", {}, word), html("span", {}, `${(100 * probability).toFixed(1)}%`));
  const drawCard = ({ name, words, failure }) => html("article", {}, html("h3", {}, name), failure && warning(failure), words.map(drawBar));
  return html("div", { class: "cards" }, models.map(drawCard));
}

async function post(path, options) {
  const response = await fetch(`gradio_api/${path}`, { method: "POST", ...options }).catch(() => null);
  if (!response?.ok) throw new Error(NO_ANSWER);
  return response.json();
}
const asJson = (content) => ({ body: JSON.stringify(content), headers: { "Content-Type": "application/json" } });

async function upload(input) {
  const maxBytes = input.form.dataset.maxBytes;
  const body = new FormData();
  for (const file of input.files) body.append("files", file);
  const totalBytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
  if (totalBytes > maxBytes) {
    throw new Error(`These files are over the limit of ${maxBytes / 1e6} MB.`);
  }
  const paths = await post("upload", { body });
  return paths.map((path) => ({ path, meta: { _type: "gradio.FileData" } }));
}

// Sends a request through Gradio's queue, and resolves to its result.
// Only this tab knows the request's session, so nobody else can read its result or cancel it.
async function callQueue(endpoint, data, signal, showProgress) {
  signal.throwIfAborted();
  const session = { session_hash: crypto.getRandomValues(new Uint32Array(4)).join("-"), fn_index: ENDPOINTS.indexOf(endpoint) };
  const { event_id } = await post("queue/join", asJson({ ...session, data }));
  const events = new EventSource(`gradio_api/queue/data?session_hash=${session.session_hash}`);
  return new Promise((resolve, reject) => {
    const cancel = (reason) => {
      post("cancel", { ...asJson({ ...session, event_id }), keepalive: true }).catch(() => {});
      reject(reason);
    };
    if (signal.aborted) cancel(signal.reason);
    signal.onabort = () => cancel(signal.reason);
    events.onerror = () => cancel(new Error(NO_ANSWER));
    events.onmessage = (event) => {
      const { msg, rank, progress_data, success, output } = JSON.parse(event.data);
      if (msg === "estimation") showProgress(`Waiting: you are number ${rank + 1} in the queue.`);
      if (msg === "process_starts") showProgress("Starting");
      if (msg === "progress") showProgress(progress_data[0].desc, progress_data[0].progress);
      if (msg !== "process_completed") return;
      if (success && output.data) resolve(output.data[0]);
      else reject(new Error(output.error ?? "The request failed. The server's log has the cause."));
    };
  }).finally(() => events.close());
}

// Sends a form, and shows its progress and then its result. An earlier result stays until a new one has come.
async function submit(event) {
  event.preventDefault();
  const form = event.target;
  const { endpoint } = form.dataset;
  const { read, draw } = DEMO_FORMS[endpoint];
  openRequests[endpoint]?.abort();
  const request = new AbortController();
  openRequests[endpoint] = request;

  const progressArea = document.getElementById(`${endpoint}-progress`);
  const bar = html("progress", { "aria-label": "Progress" });
  const status = html("p", { role: "status" }, "Sending");
  const cancelButton = html("button", { onclick: () => request.abort(new Error("Cancelled.")) }, "Cancel");
  replace(progressArea, html("div", { class: "actions" }, bar, cancelButton), status);
  progressArea.scrollIntoView({ block: "nearest" });
  const showProgress = (description, share) => {
    status.textContent = description;
    if (share) bar.value = share;
  };

  try {
    const result = await callQueue(endpoint, await read(form.elements), request.signal, showProgress);
    const resultArea = document.getElementById(endpoint);
    replace(progressArea);
    replace(resultArea, draw(result));
    if (!document.activeElement.matches("textarea")) resultArea.scrollIntoView({ block: "start" });
  } catch (error) {
    if (openRequests[endpoint] !== request) return;
    replace(progressArea, warning(error.message));
    progressArea.scrollIntoView({ block: "nearest" });
  }
  request.signal.onabort = null;
}

function listFiles(input) {
  const remove = (unwanted) => {
    const kept = new DataTransfer();
    for (const file of input.files) if (file !== unwanted) kept.items.add(file);
    input.files = kept.files;
    listFiles(input);
    input.focus();
  };
  const drawButton = (file) => html("button", { type: "button", onclick: () => remove(file) }, `Remove ${file.name}`);
  replace(document.getElementById("chosen-files"), [...input.files].map(drawButton));
}

for (const form of document.querySelectorAll("form[data-endpoint]")) {
  const { files } = form.elements;
  form.onsubmit = submit;
  if (files) files.onchange = () => listFiles(files);
}
addEventListener("pagehide", () => Object.values(openRequests).forEach((request) => request.abort()));
