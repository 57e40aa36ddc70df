// Sorting and filtering. The page is whole without them.
const ROWS_WORTH_A_FILTER = 12;
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  // Numbers come before text, and empty cells last, in either direction.
  const rows = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    const rank = "value" in cell.dataset ? 0 : cell.textContent ? 1 : 2;
    return { row, rank, value: Number(cell.dataset.value), text: cell.textContent };
  });
  rows.sort((a, b) => a.rank - b.rank || sign * (a.rank ? collator.compare(a.text, b.text) : a.value - b.value));
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

function addFilter(table) {
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter rows" });
  input.setAttribute("aria-label", input.placeholder);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of table.tBodies[0].rows) {
      // Each word has to start one of the row's, so that f16 does not find bf16.
      const plain = [...row.cells].map((cell) => " " + cell.textContent.toLowerCase()).join("");
      const text = plain + plain.replace(/[≈="(]/g, " ");
      row.hidden = !words.every((word) => text.includes(" " + word));
    }
  });
  table.parentNode.before(input);
}

// A table that is too wide for the page lists each row's values with their titles.
function keepWithinItsBox(table) {
  const box = table.parentNode;
  let knownWidth = 0;
  new ResizeObserver(() => {
    if (box.clientWidth === knownWidth) return;
    knownWidth = box.clientWidth;
    requestAnimationFrame(() => {
      table.classList.remove("labelled");
      table.classList.toggle("labelled", box.scrollWidth > box.clientWidth);
    });
  }).observe(box);
}

for (const table of document.querySelectorAll(".table table")) {
  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sortBy(table, heading));
  }
  const titles = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  for (const row of table.tBodies[0].rows) titles.forEach((title, index) => (row.cells[index].dataset.title = title));
  keepWithinItsBox(table);
  if (table.tBodies[0].rows.length > ROWS_WORTH_A_FILTER) addFilter(table);
}
