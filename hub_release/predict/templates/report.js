// Filters the list of paragraphs, and unfolds the sections that a link or the printer needs.

const FIRST_LIMIT = 10; // paragraphs on the screen, until "Show more" is pressed
const LIMIT_GROWTH = 4;

const wordsFilter = document.getElementById("words");
const fileFilter = document.getElementById("file");
const labelFilter = document.getElementById("label");
const roleFilter = document.getElementById("role");
const moreButton = document.getElementById("more");
const countLine = document.getElementById("count");
const paragraphs = document.querySelectorAll("#list article");
let limit = FIRST_LIMIT;

function matchesFilters(paragraph) {
  const { role, file, labels } = paragraph.dataset;
  // The first node is the paragraph's own text, without its file and page.
  const text = paragraph.querySelector("p").firstChild.textContent.toLowerCase();
  const words = wordsFilter.value.toLowerCase().split(/\s+/);
  return (
    (role === "body") === (roleFilter.value === "body") &&
    (!fileFilter.value || file === fileFilter.value) &&
    (!labelFilter.value || labels.split(" ").includes(labelFilter.value)) &&
    words.every((word) => text.includes(word))
  );
}

function applyFilters() {
  let matchCount = 0;
  for (const paragraph of paragraphs) {
    paragraph.hidden = !matchesFilters(paragraph);
    if (!paragraph.hidden) matchCount += 1;
    // Only the screen has a limit: a printout gets every paragraph that matches.
    paragraph.classList.toggle("beyond-limit", matchCount > limit);
  }
  countLine.textContent = matchCount
    ? `Showing ${Math.min(matchCount, limit)} of ${matchCount}.`
    : "No paragraph matches these filters.";
  moreButton.hidden = matchCount <= limit;
}

function unfoldLinkTarget(event) {
  const link = event.target.closest("a[href^='#']");
  if (link) document.querySelector(link.hash).open = true;
}

function unfoldWhilePrinting() {
  const foldedSections = document.querySelectorAll("details:not([open])");
  for (const section of foldedSections) section.open = true;
  const foldAgain = () => {
    for (const section of foldedSections) section.open = false;
  };
  addEventListener("afterprint", foldAgain, { once: true });
}

for (const filter of [wordsFilter, fileFilter, labelFilter, roleFilter]) {
  filter.addEventListener("input", () => {
    limit = FIRST_LIMIT;
    applyFilters();
  });
}
moreButton.addEventListener("click", () => {
  limit *= LIMIT_GROWTH;
  applyFilters();
});
document.getElementById("findings").addEventListener("click", unfoldLinkTarget);
addEventListener("beforeprint", unfoldWhilePrinting);
addEventListener("pageshow", applyFilters); // a browser restores the filters' values when a user comes back
applyFilters();
