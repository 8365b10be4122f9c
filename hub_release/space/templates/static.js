// Sorts, filters, compares and exports the tables that the page already holds.
const filters = document.forms.filters;
const boards = [...document.querySelectorAll(".board")];
const rowsOf = (board, table = ".scores") => [...board.querySelector(table).tBodies[0].rows];
const meanIn = (cell) => Number(cell.dataset.mean ?? NaN);

function filter() {
  const { search, kind, corpus } = filters;
  boards.forEach((board, place) => {
    board.hidden = place !== filters.board.selectedIndex;
    const shown = new Set();
    for (const { dataset: row } of rowsOf(board)) {
      const named = row.name.toLowerCase().includes(search.value.trim().toLowerCase());
      const trained = !corpus.value || JSON.parse(row.corpora).includes(corpus.value);
      if (named && trained && (!kind.value || row.kind === kind.value)) shown.add(row.name);
    }
    for (const row of board.querySelectorAll("tr[data-name]")) row.hidden = !shown.has(row.dataset.name);
  });
}

function sort(board, header) {
  const sign = header.ariaSort === "descending" ? 1 : -1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const key = (row) => {
    const mean = meanIn(row.cells[header.cellIndex]);
    return Number.isNaN(mean) ? Number.MAX_VALUE : sign * mean; // a gap goes last either way
  };
  header.closest("table").tBodies[0].append(...rowsOf(board).sort((a, b) => key(a) - key(b)));
}

function compare(board) {
  const [a, b] = [...board.querySelector(".pair").elements].map((choice) =>
    rowsOf(board).find((row) => row.dataset.name === choice.value),
  );
  rowsOf(board, ".compared").forEach(({ cells }, place) => {
    const [first, second] = [a.cells[place + 1], b.cells[place + 1]];
    const gap = meanIn(second) - meanIn(first);
    cells[1].replaceChildren(...first.cloneNode(true).childNodes);
    cells[2].replaceChildren(...second.cloneNode(true).childNodes);
    cells[3].textContent = Number.isNaN(gap) ? "–" : (gap >= 0 ? "+" : "") + gap.toFixed(1);
  });
}

function exportCsv() {
  const board = boards[filters.board.selectedIndex];
  const lines = [board, ...rowsOf(board).filter((row) => !row.hidden)].map((each) => each.dataset.csv);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = "leaderboard.csv";
  link.click();
}

filters.oninput = filter;
filters.onsubmit = (event) => event.preventDefault();
document.getElementById("export").onclick = exportCsv;
for (const board of boards) {
  for (const button of board.querySelectorAll(".scores thead button")) {
    button.onclick = () => sort(board, button.parentElement);
  }
  board.querySelector(".pair").oninput = () => compare(board);
  compare(board);
}
filter();
