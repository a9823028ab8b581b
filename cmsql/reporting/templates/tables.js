// Sorting and filtering the tables.
"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

// A cell's own text comes before its interval.
const textOf = (cell) => cell.firstChild?.textContent.trim() ?? "";
const isText = (cell) => cell.matches(".text, .prose");
const plainNumber = (text) => text.replace("\u2212", "-").replace(/^\+|,/g, "");

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const keyed = [...body.rows].map((row) => {
    const text = textOf(row.cells[heading.cellIndex]);
    return { row, text, number: Number(plainNumber(text).replace("<", "") || NaN) };
  });
  // Numbers come first, by their value, and so undefined values come last in either direction.
  keyed.sort(
    (a, b) =>
      isNaN(a.number) - isNaN(b.number) ||
      sign * (a.number - b.number || collator.compare(a.text, b.text)),
  );
  body.replaceChildren(...keyed.map(({ row }) => row));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

// Keep only the closest matches, so that 7 does not bring up 17, nor male female.
function filterBy(input) {
  const card = input.closest(".table");
  const query = input.value.trim().toLowerCase();
  const wordsOf = (text) => text.split(/[\s,_]+/);
  const tests = [
    (texts) => !query || texts.includes(query),
    (texts) => wordsOf(query).every((word) => texts.flatMap(wordsOf).includes(word)),
    (texts) => wordsOf(query).every((word) => texts.flatMap(wordsOf).some((own) => own.startsWith(word))),
    (texts) => wordsOf(query).every((word) => texts.some((text) => text.includes(word))),
  ];
  const rows = [...card.querySelector("tbody").rows];
  const keys = rows.map((row) => [...row.querySelectorAll(".text")].map((cell) => textOf(cell).toLowerCase()));
  const closest = tests.find((test) => keys.some(test));
  rows.forEach((row, at) => (row.hidden = !closest?.(keys[at])));
  const shown = rows.filter((row) => !row.hidden).length;
  const part = shown < rows.length ? `${shown.toLocaleString("en")} of ` : "";
  card.querySelector("output").textContent = `${part}${rows.length.toLocaleString("en")} rows`;
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => sortBy(heading));
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
}
for (const input of document.querySelectorAll("input[type=search]")) {
  input.addEventListener("input", () => filterBy(input));
}
