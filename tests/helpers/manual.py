"""Run a page's examples in order, in the current folder: `python manual.py PAGE`.

A `text` block right after an example must be what that example prints.
"""

import contextlib
import io
import re
import subprocess
import sys
from pathlib import Path

from engines import SHELL, SQL_FILE

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


def run_page(page):
    names = {"__name__": "__main__"}
    Path("cmsql.sql").write_text(SQL_FILE.read_text("utf-8"), "utf-8")
    for language, code, shown in BLOCK.findall(Path(page).read_text("utf-8")):
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile(code, page, "exec"), names)
            printed = output.getvalue()
        elif language == "sql":
            printed = run([SHELL, "-bail", "-init", "cmsql.sql", "manual.duckdb"], code)
        elif language == "sh":
            printed = run(["bash", "-e", "-c", code], "")
        else:
            continue
        lines = {line.rstrip() for line in printed.splitlines()}
        missing = [line for line in shown.splitlines() if line.rstrip() not in lines | {"..."}]
        assert not missing, f"{code}\nprinted\n{printed}\nwithout\n" + "\n".join(missing)


def run(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, f"{text or command[-1]}\n{done.stdout}{done.stderr}"
    return done.stdout


if __name__ == "__main__":
    run_page(sys.argv[1])
