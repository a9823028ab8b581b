// Copying and downloading a table's visible rows, for a spreadsheet.

// A spreadsheet would run =1+1, and read 007, 1-2 and MARCH1 as a number or a date. An apostrophe
// keeps them text. It reads a plain whole number back as it was.
function asLabel(text) {
  const isFormula = /^[\s=+\-@]/.test(text);
  const isValue = /\d/.test(text) && /^(\P{L}|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)/iu.test(text);
  return isFormula || (isValue && !/^(0|[1-9]\d{0,10})$/.test(text)) ? `'${text}` : text;
}

// The headings and the rows. An interval's ends get columns of their own.
function fieldsOf(card) {
  const headings = [...card.querySelectorAll("th")];
  const rows = [...card.querySelectorAll("tbody tr:not([hidden])")];
  const hasEnds = headings.map((_, at) => rows.some((row) => row.cells[at].querySelector("small")));
  const titles = headings.flatMap((heading, at) =>
    (hasEnds[at] ? ["", "_low", "_high"] : [""]).map((ending) => asLabel(textOf(heading) + ending)),
  );
  const fields = (cell, at) => {
    if (isText(cell)) return [asLabel(textOf(cell))];
    const ends = cell.querySelector("small")?.textContent.slice(1, -1).split(" to ") ?? ["", ""];
    return [textOf(cell).replace("\u2013", ""), ...(hasEnds[at] ? ends : [])].map(plainNumber);
  };
  return [titles, ...rows.map((row) => [...row.cells].flatMap(fields))];
}

function delimited(card, separator) {
  const quoted = (field) => (/["\t\r\n,;]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field);
  return fieldsOf(card).map((fields) => fields.map(quoted).join(separator) + "\r\n").join("");
}

// navigator.clipboard is missing on plain http and in a notebook's frame.
function copy(button) {
  const fill = (event) => {
    event.clipboardData.setData("text/plain", delimited(button.closest(".table"), "\t"));
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  button.textContent = document.execCommand("copy") ? "Copied" : "Not allowed";
  document.removeEventListener("copy", fill);
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function download(button) {
  const card = button.closest(".table");
  const title = card.querySelector("h3").textContent || card.closest("section").querySelector("h2").textContent;
  // Excel needs the byte order mark to read UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", delimited(card, ",")], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${title}.csv` }).click();
}

for (const button of document.querySelectorAll(".copy")) button.addEventListener("click", () => copy(button));
for (const button of document.querySelectorAll(".download")) button.addEventListener("click", () => download(button));
