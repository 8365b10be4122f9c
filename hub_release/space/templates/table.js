// A board's table, its search and its export.
const MOST_TASKS_ALWAYS_SHOWN = 4;
const isBaseline = (row) => row.kind === "baseline";

// "TF-IDF" finds tfidf.
const searchable = (words) => words.toLowerCase().replace(/[\s_-]/g, "");

function matches(row, query) {
  const names = [row.name, row.label, row.repo_id ?? "", row.tagline ?? ""];
  return names.some((name) => searchable(name).includes(searchable(query)));
}

// The table, the plot and the export all show these rows. A search never hides a baseline.
function rowsInView(board, state) {
  const score = (row) => row.entries[state.sort]?.mean ?? -1;
  const rows = board.rows.filter((row) => isBaseline(row) || matches(row, state.query));
  return rows.sort((a, b) => score(b) - score(a));
}

function alwaysShowsTasks(board) {
  return board.tasks.length <= MOST_TASKS_ALWAYS_SHOWN || board.tasks.includes(board.firstColumn);
}

function drawNoMatch(board, query) {
  const hasMatch = (other) => other.rows.some((row) => matches(row, query));
  if (hasMatch(board)) return null;
  const drawLink = (other) =>
    html("li", {}, html("a", { href: `#${new URLSearchParams({ board: other.key, q: query })}` }, other.title));
  const links = content.boards.toReversed().filter(hasMatch).map(drawLink); // released checkpoints come first
  const elsewhere = links.length && [" These tables have one:", html("ul", {}, links)];
  return html("div", { class: "warning", role: "status" }, "No model here has that name.", elsewhere);
}

function drawName(board, row, rank) {
  const isAlias = row.label !== row.name && !isBaseline(row);
  const details = flatten([isAlias && row.name, row.tagline, row.absence]);
  return html("th", { scope: "row" },
    html("span", { class: "rank" }, String(rank ?? MISSING)),
    html("a", { class: "name", ...modelLink(board, row.name) }, breakable(row.label)),
    row.recommended && html("span", { class: "tag" }, "recommended"),
    details.length && html("small", {}, breakable(details.join(" · "))));
}

function drawScore(entry, column, isSorted) {
  const sortedClass = isSorted ? "sorted" : "";
  if (!entry) return html("td", { class: `quiet ${sortedClass}` }, "not run");
  const spread = isSorted && (entry.interval ?? entry.sd);
  return html("td", { class: sortedClass, "data-column": column }, html("span", {}, entry.text), spread && html("small", {}, spread));
}

// The columns that follow the scores. Each has a heading, and a function that gives a row's cell.
function extraColumns(board, state, hasPlot) {
  const columns = board.references.map((label, index) => ({ heading: `vs ${label}`, cell: (row) => row.referenceGaps[index] }));
  if (state.showsTasks) return columns;
  if (board.rows.some((row) => row.download)) {
    columns.push({ heading: "to get it", class: "wide-only command", cell: (row) => row.download });
  }
  if (hasPlot) {
    columns.push({ heading: "size", class: "wide-only", cell: (row) => row.parameters && sizeText(row.parameters) });
    columns.push({ heading: "CPU time", class: "wide-only", cell: (row) => row.entries[state.sort]?.time });
  }
  return columns;
}

function drawTable(section, board, state) {
  const columns = board.columns.filter((column) => state.showsTasks || !board.tasks.includes(column));
  const extras = extraColumns(board, state, Boolean(section.querySelector(".plot")));
  const drawHeading = (column) =>
    html("th", { scope: "col", class: column === state.sort && "sorted", "aria-sort": column === state.sort && "descending" },
      html("button", { id: `sort ${board.key} ${column}`, onclick: () => changeAddress({ sort: column }) }, breakable(column)));
  const header = html("tr", {},
    html("th", { scope: "col" }, "model"),
    columns.map(drawHeading),
    extras.map((extra) => html("th", { scope: "col", class: extra.class }, extra.heading)));
  const drawRow = (row) =>
    html("tr", { class: row.kind, "data-name": row.name },
      drawName(board, row, row.entries[state.sort]?.rank),
      columns.map((column) => drawScore(row.entries[column], column, column === state.sort)),
      extras.map((extra) => html("td", { class: extra.class }, extra.cell(row) || MISSING)));
  const table = html("table", { class: "scores" }, html("thead", {}, header), html("tbody", {}, rowsInView(board, state).map(drawRow)));

  const box = html("div", {}, table);
  section.classList.toggle("has-wide-table", state.showsTasks && !alwaysShowsTasks(board));
  replace(section.querySelector(".score-table"), drawNoMatch(board, state.query), box);
  // Only a table that is too wide gets a box of its own to scroll in, with the ranked column in view.
  if (table.offsetWidth > box.clientWidth) {
    box.className = "scrolls";
    box.tabIndex = 0;
    box.scrollLeft = table.querySelector("th.sorted").getBoundingClientRect().right - box.getBoundingClientRect().right + 2;
  }
}

function exportCsv(board, state) {
  const lines = rowsInView(board, state).map((row) => row.csvLine);
  // Excel reads UTF-8 only after a byte-order mark.
  const file = new Blob(["\ufeff", board.csvHeader, ...lines], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: "leaderboard.csv" }).click();
}
