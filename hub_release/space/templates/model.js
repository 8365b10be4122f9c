// The dialog of one model: what it is, how to use it, its scores, and a comparison with another.
const NOT_CARRIED =
  "This large board carries only comparisons with the base, a baseline or the best of a column. " +
  "For this pair, download the results and run hub-release compare.";

function drawModel(board, row, against) {
  const closeButton = html("button", { onclick: () => dialog.close() }, "Close");
  return [
    html("div", { class: "heading" }, html("h2", { id: "model-name" }, row.name), closeButton),
    html("p", {}, row.description, row.recommended && " Its study recommends it."),
    drawFacts(board, row),
    row.cautions.length && html("div", { class: "warning" }, html("ul", {}, row.cautions.map((caution) => html("li", {}, caution)))),
    row.download && [
      html("h3", {}, "Get the weights"),
      codeBlock(row.download, "Copy the download command"),
      codeBlock(row.loading_snippet, "Copy the snippet that loads it"),
    ],
    drawUsage(board, row),
    drawComparer(board, row, against),
    html("h3", {}, "Scores"),
    quiet(`${board.label}: F1 in percent.`),
    drawScores(board, row),
  ];
}

function drawFacts(board, row) {
  const drawRelative = (name, index) => {
    const isOnBoard = board.rows.some((other) => other.name === name);
    return [index > 0 && ", ", isOnBoard ? html("a", modelLink(board, name), name) : name];
  };
  const children = board.rows.filter((other) => other.parents.includes(row.name)).map((other) => other.name);
  const facts = {
    Weights: row.url ? externalLink(row.url, row.repo_id) : row.absence,
    Classifier: row.classifierUrl ? externalLink(row.classifierUrl, row.classifier) : row.classifier,
    Size: row.parameters && `${sizeText(row.parameters)} parameters`,
    Licence: row.license ?? (row.url && "see its page on the Hub"),
    "Made from": row.parents.length && row.parents.map(drawRelative),
    "Goes into": children.length && children.map(drawRelative),
  };
  return html("dl", {}, Object.entries(facts).map(([name, value]) => value && [html("dt", {}, name), html("dd", {}, value)]));
}

function drawUsage(board, row) {
  const heading = html("h3", {}, "Get labels");
  if (!row.snippet) {
    const reason = isBaseline(row) ? "A baseline keeps no classifier." : "Its weights are not published, so it cannot label your texts.";
    const substitute = board.rows.find((other) => other.snippet && other.kind !== "self-reported");
    return [heading, html("p", {}, reason, substitute && [" Take ", html("a", modelLink(board, substitute.name), substitute.name), " instead."])];
  }
  return [
    heading,
    row.train && [
      html("p", {}, "This command fine-tunes it. For your own labels, give --task a table of labelled texts."),
      codeBlock(row.train, "Copy the command"),
    ],
    html("p", {}, row.classifier && "Its classifier is ready. ", "With hub-release installed, this prints the labels of your own text."),
    codeBlock(row.snippet, "Copy the snippet that labels a text"),
  ];
}

function drawScores(board, row) {
  const headings = { text: "score", sd: "over seeds", interval: "95% interval", rank: "rank", time: "CPU time" };
  const keys = Object.keys(headings).filter((key) => Object.values(row.entries).some((entry) => entry[key]));
  const drawCells = (column) => {
    const entry = row.entries[column] ?? { text: "not run" };
    return [column, ...keys.map((key) => String(entry[key] ?? MISSING))];
  };
  const table = plainTable(["task", ...keys.map((key) => headings[key])], board.columns.map(drawCells));
  table.id = "model-scores";
  return table;
}

// Unless the address names another model, a model is set against its base, or else against the best.
function drawComparer(board, row, against) {
  const others = board.rows.filter((other) => other !== row);
  if (!others.length) return null;
  const chosen = others.find((other) => other.name === against) ?? others.find((other) => other.kind === "base") ?? others[0];
  const options = others.map((other) => new Option(other.name, other.name, false, other === chosen));
  const result = html("div", { id: "comparison", "aria-live": "polite" });
  const select = html("select", { name: "against" }, options);
  select.value = chosen.name;
  const update = async () => {
    const name = select.value;
    const comparison = await fetchComparison(board, name, row.name);
    if (select.value === name) replace(result, drawComparison(comparison));
  };
  select.onchange = () => {
    history.replaceState(history.state, "", addressWith({ against: select.value }));
    update();
  };
  update();
  return [html("h3", {}, html("label", {}, "Compare it with ", select)), result];
}

async function fetchComparison(board, a, b) {
  if (board.compared) {
    const indices = [a, b].map((name) => board.rows.findIndex((row) => row.name === name));
    return board.compared[indices.join(" ")] ?? { notes: [NOT_CARRIED] };
  }
  try {
    const query = new URLSearchParams({ board: board.key, a, b });
    const response = await fetch(`compare?${query}`, { signal: AbortSignal.timeout(30000) });
    return await response.json();
  } catch {
    return { notes: ["The server does not answer. Choose the model again in a moment."] };
  }
}

function drawComparison({ caption, columns, rows, notes }) {
  const [conclusion, ...remarks] = notes;
  return [
    html("p", { class: "conclusion" }, conclusion),
    // The paper's scores have no verdict, so their gaps are all that there is to read.
    rows && html("details", { open: !columns.includes("95% interval") }, html("summary", {}, "The gap on each task"), plainTable(columns, rows), quiet([caption, ...remarks].join(" "))),
  ];
}
