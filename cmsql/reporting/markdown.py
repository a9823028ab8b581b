"""A report's summary as Markdown, to paste into a pull request."""

import re
from collections.abc import Iterable, Iterator

from cmsql.reporting.formatting import Table, counted
from cmsql.reporting.sections import Contents

SECTIONS = ("headline", "checks", "differences")
MAX_ROWS = 30
# What would be markup, a link or a mention. Inside a word, an underscore is none.
_MARKUP = re.compile(r"[\\`*\[\]<|~$&#]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)|(?<=www)\.")


def as_markdown(contents: Contents, passed: bool) -> str:
    is_checked = any(section.id == "checks" for section in contents.sections)
    verdict = ("passed" if passed else "failed") if is_checked else "none, as no rules were given"
    lines = [f"# {_text(contents.title)}", "", f"**Verdict: {verdict}.**", ""]
    lines += [_text(" \N{MIDDLE DOT} ".join(contents.facts)), ""]
    lines += (f"- **{_text(f.claim)}** {_text(f.evidence)}".rstrip() for f in contents.findings)
    for section in contents.sections:
        if section.id in SECTIONS:
            lines += ["", f"## {section.title}", *["", _text(section.intro)] * bool(section.intro)]
            for table in section.tables:
                lines += ["", *[f"### {table.title}", ""] * bool(table.title), *_table(table)]
    return "\n".join(lines) + "\n"


def _table(table: Table) -> Iterator[str]:
    yield _row(_text(column.title) for column in table.columns)
    yield _row(":--" if column.kind == "text" else "--:" for column in table.columns)
    for row in table.rows[:MAX_ROWS]:
        yield _row(_text(f"{cell.text} ({cell.note})" if cell.note else cell.text) for cell in row)
    if len(table.rows) > MAX_ROWS:
        yield f"\nAnd {counted(len(table.rows) - MAX_ROWS, 'more row')}."


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    r"""
    >>> print(_text("f1_macro of <b>\n| *x*"))
    f1_macro of \<b> \| \*x\*
    """
    printable = "".join(each if each.isprintable() else " " for each in text)
    # No escape keeps @name from notifying someone. A joiner of no width does.
    return _MARKUP.sub(r"\\\g<0>", printable.strip()).replace("@", "@\N{WORD JOINER}")
