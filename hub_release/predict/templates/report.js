const STEP = 10;
const [words, file, label, role, more, count] = ["words", "file", "label", "role", "more", "count"].map(
  (id) => document.getElementById(id),
);
const paragraphs = [...document.getElementById("list").children];
let limit = STEP;

function passes({ dataset, firstElementChild }) {
  const text = firstElementChild.firstChild.textContent.toLowerCase();
  return (
    (role.value ? dataset.role === role.value : dataset.role !== "body") &&
    (!file.value || dataset.file === file.value) &&
    (!label.value || dataset.labels.split(" ").includes(label.value)) &&
    words.value.toLowerCase().split(/\s+/).every((word) => text.includes(word))
  );
}

function show() {
  let found = 0;
  for (const paragraph of paragraphs) paragraph.hidden = !passes(paragraph) || ++found > limit;
  count.textContent = found ? `Showing ${Math.min(found, limit)} of ${found}.` : "No paragraph passes these filters.";
  more.hidden = found <= limit;
}

for (const control of [words, file, label, role]) {
  control.addEventListener("input", () => {
    limit = STEP;
    show();
  });
}
more.addEventListener("click", () => {
  limit *= 4;
  show();
});
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const part of folded) part.open = true;
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
addEventListener("pageshow", show);
show();
