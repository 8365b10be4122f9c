// The address holds the whole state. Controls change the address, and the page is drawn from it.
const dialog = document.querySelector("dialog");
const sections = [...document.querySelectorAll("main > section")];
let drawnState; // of the table and the plot that are on screen, as JSON

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressWith(changes) {
  const settings = Object.entries({ ...readAddress(), ...changes });
  return `#${new URLSearchParams(settings.filter(([, value]) => value))}`;
}

// An open model is one step of the history, which closing it takes back.
function changeAddress(changes, { inPlace = false } = {}) {
  if (inPlace || dialog.open) history.replaceState(history.state, "", addressWith(changes));
  else history.pushState({ opensModel: Boolean(changes.model) }, "", addressWith(changes));
  show();
}

// In a private Space, the query holds the viewer's own access token.
function shareableAddress() {
  const url = new URL(location.href);
  url.search = "";
  return url.href;
}

// Returns the section that the address asks for, its board if it has one, and how that board is shown.
function currentView() {
  const address = readAddress();
  const firstView = document.querySelector("main").dataset.firstView;
  const section =
    sections.find(({ dataset }) => address.board && dataset.board === address.board) ??
    sections.find(({ dataset }) => dataset.view === address.view) ??
    sections.find(({ dataset }) => dataset.view === firstView);
  const board = content.boards.find(({ key }) => key === section.dataset.board);
  if (!board) return { section };
  const sort = board.columns.includes(address.sort) ? address.sort : board.firstColumn;
  const showsTasks = Boolean(address.tasks) || board.tasks.includes(sort) || alwaysShowsTasks(board);
  return { section, board, state: { sort, showsTasks, query: address.q ?? "" } };
}

function show() {
  const { section, board, state } = currentView();
  for (const other of sections) other.hidden = other !== section;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.dataset.view === section.dataset.view ? "page" : null;
  if (board) showBoard(section, board, state);

  const { model, against } = readAddress();
  const row = board?.rows.find(({ name }) => name === model);
  if (dialog.open) dialog.close();
  if (row) {
    replace(dialog, drawModel(board, row, against));
    dialog.showModal();
  }
  // The Hub shows a Space in a frame, and copies this into its own address.
  if (parent !== window) parent.postMessage({ hash: location.hash }, "https://huggingface.co");
}

function showBoard(section, board, state) {
  const control = (name) => section.querySelector(`[name=${name}]`);
  control("q").value = state.query;
  control("tasks").checked = state.showsTasks;
  control("tasks").parentElement.hidden = alwaysShowsTasks(board);
  if (control("board")) control("board").value = board.key;

  // Opening a model redraws nothing, so that the focus can return to its link.
  const stateToDraw = JSON.stringify([board.key, state, innerWidth]);
  if (stateToDraw === drawnState) return;
  drawnState = stateToDraw;
  const focusedId = document.activeElement.id;
  const plot = section.querySelector(".plot");
  drawTable(section, board, state);
  if (plot) drawPlot(plot, board, state);
  document.getElementById(focusedId)?.focus();
}

document.querySelector("main").addEventListener("input", ({ target }) => {
  if (target.name === "q") changeAddress({ q: target.value }, { inPlace: true });
  if (target.name === "tasks") changeAddress(target.checked ? { tasks: "1" } : { tasks: "", sort: "" });
  if (target.name === "board") changeAddress({ board: target.value });
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("[data-model]");
  const opensNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (link && !opensNewTab) {
    event.preventDefault();
    changeAddress({ model: link.dataset.model, against: "" });
  }
  if (target.matches("[data-copy]")) copyText(target, target.previousElementSibling.textContent);
  if (target.matches("[data-share]")) copyText(target, shareableAddress());
  if (target.matches("[data-export]")) {
    const { board, state } = currentView();
    exportCsv(board, state);
  }
});

dialog.onclose = () => {
  if (dialog.open || !readAddress().model) return;
  if (history.state?.opensModel) history.back();
  else changeAddress({ model: "", against: "" }, { inPlace: true });
};

// A click on the backdrop reaches the dialog too.
dialog.onclick = ({ target, clientX, clientY }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  const isOutside = clientX < left || clientX > right || clientY < top || clientY > bottom;
  if (target === dialog && isOutside) dialog.close();
};

addEventListener("hashchange", show);
addEventListener("pageshow", show); // a browser may have put back the controls' earlier values
addEventListener("resize", () => {
  const { section, board, state } = currentView();
  if (board) showBoard(section, board, state);
});
