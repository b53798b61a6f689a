// Sorts a table by the column whose heading is clicked.

const textCollator = new Intl.Collator("en", { numeric: true });

// The number with which a cell starts, or NaN. In a column of labels, the whole cell must be a number.
function parseCellNumber(cell) {
  const text = cell.textContent;
  if (!cell.classList.contains("numeric")) return text.trim() ? Number(text) : NaN;
  return text === "baseline" ? 0 : parseFloat(text.replace(/^\[/, "").replace(/(?<=\d),(?=\d)/g, ""));
}

function sortTable(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const entries = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    const number = parseCellNumber(cell);
    // Numbers come first and missing values last, in either direction.
    const group = !Number.isNaN(number) ? 0 : ["", "–", "missing"].includes(cell.textContent) ? 2 : 1;
    return { row, number, group, text: cell.textContent };
  });
  entries.sort((a, b) => a.group - b.group || sign * (a.group ? textCollator.compare(a.text, b.text) : a.number - b.number));
  table.tBodies[0].append(...entries.map(({ row }) => row));
}

function initTable(table) {
  for (const heading of table.tHead.rows[0].cells) {
    const button = createElement("button", { type: "button", title: "Sort" }, heading.textContent);
    button.onclick = () => sortTable(table, heading);
    heading.replaceChildren(button);
  }
}
