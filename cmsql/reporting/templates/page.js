"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

// A cell's own text comes before its interval. NaN stands for an undefined value.
function sortKey(cell, isNumber) {
  const text = cell.firstChild?.textContent.trim() ?? "";
  return isNumber ? parseFloat(text.replace("\u2212", "-").replace(/[,<]/g, "")) : text;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const isNumber = !heading.classList.contains("text");
  const compare = isNumber
    ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b)
    : (a, b) => sign * collator.compare(a, b);
  const keyed = [...body.rows].map((row) => [sortKey(row.cells[heading.cellIndex], isNumber), row]);
  keyed.sort(([a], [b]) => compare(a, b));
  body.replaceChildren(...keyed.map(([, row]) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

// Keep the rows that have every word in one of their text cells.
function filterBy(input) {
  const card = input.closest(".table");
  const words = input.value.toLowerCase().split(/\s+/);
  const rows = [...card.querySelector("tbody").rows];
  for (const row of rows) {
    const texts = [...row.querySelectorAll(".text")].map((cell) => cell.textContent.toLowerCase());
    row.hidden = !words.every((word) => texts.some((text) => text.includes(word)));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  const part = shown < rows.length ? `${shown.toLocaleString("en")} of ` : "";
  card.querySelector("output").textContent = `${part}${rows.length.toLocaleString("en")} rows`;
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
for (const input of document.querySelectorAll("input[type=search]")) {
  input.addEventListener("input", () => filterBy(input));
}

// Vega describes each mark for screen readers. The same words serve as its tooltip.
for (const mark of document.querySelectorAll("svg path[aria-label]")) {
  const tooltip = document.createElementNS(mark.namespaceURI, "title");
  tooltip.textContent = mark.ariaLabel.replaceAll("; ", "\n");
  mark.append(tooltip);
}
