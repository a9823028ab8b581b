"""The command as a process: signals, pipes, full disks and terminals."""

import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from engines import ROOT
from samples import predictions

from cmsql.writing import replacing

pty = pytest.importorskip("pty")
resource = pytest.importorskip("resource")

# Run by --define: makes `metrics` a query that would take hours, or writing slow.
ENDLESS = """
import pathlib, polars as pl
from cmsql.cli.commands import Call
many = pl.LazyFrame({"a": range(10**6)})
query = many.join(many, how="cross").select((pl.col("a") ^ pl.col("a_right")).sin().sum())
collect = Call.collect
def endless(call):
    pathlib.Path("started").touch()
    return collect(Call(lambda source: query, [], {}))
Call.collect = endless
"""
SLOW_DISK = """
import os, pathlib, time
os.fsync = lambda file: (pathlib.Path("started").touch(), time.sleep(600))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    predictions(1, rows=3000).with_row_index("id").write_parquet("p.parquet")
    Path("out.csv").write_text("old")


@pytest.fixture
def start(cli_engine):
    started = []

    def start(line, **settings):
        started.append(cli_engine.start(*line.split(), **settings))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def wait_for_start(process):
    deadline = time.monotonic() + 60
    while not Path("started").exists():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


def on_terminal(start, line, until=None):
    """What a terminal of 60 columns is sent. Presses Ctrl-C once it has shown `until`."""
    screen, end = pty.openpty()
    process = start(line, stdout=end, stderr=end, env={"TERM": "xterm", "COLUMNS": "60"})
    os.close(end)
    shown = b""
    with open(screen, "rb", buffering=0) as terminal:  # noqa: PTH123
        while True:
            try:
                chunk = terminal.read(1 << 16)
            except OSError:  # Linux's way to say that the other end is closed.
                break
            if not chunk:
                break
            shown += chunk
            if until and until.encode() in shown:
                process.send_signal(signal.SIGINT)
                until = None
    return shown.decode().replace("\r\n", "\n")


def assert_untouched():
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("script", "number"),
    [(ENDLESS, signal.SIGINT), (SLOW_DISK, signal.SIGINT), (SLOW_DISK, signal.SIGTERM)],
    ids=["query", "write", "terminated"],
)
def test_a_signal_ends_it_at_once_and_silently(start, script, number):
    Path("slow.py").write_text(script)
    process = start("metrics p.parquet --define slow.py -o out.csv")
    wait_for_start(process)
    time.sleep(1)  # Long enough for progress, which a pipe must not get.
    process.send_signal(number)
    assert process.communicate(timeout=20) == ("", "")
    assert process.returncode == -number
    assert_untouched()


def test_ctrl_c_during_the_imports_is_silent(start, tmp_path):
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow" / "polars.py").write_text(
        "import pathlib, time\npathlib.Path('started').touch()\ntime.sleep(60)"
    )
    process = start("metrics p.parquet", env={"PYTHONPATH": f"slow{os.pathsep}{ROOT}"})
    wait_for_start(process)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=20) == ("", "")
    assert process.returncode == -signal.SIGINT


def test_a_terminal_gets_progress_that_is_cleared(start):
    Path("slow.py").write_text(ENDLESS)
    shown = on_terminal(start, "metrics p.parquet --define slow.py", until="Evaluating (")
    assert "Evaluating (" in shown
    assert shown.endswith("\r\x1b[K")


def test_a_terminal_gets_a_table_that_fits(start):
    lines = on_terminal(start, "metrics p.parquet --by id").rpartition("\x1b[K")[2].splitlines()
    assert max(map(len, lines)) <= 60
    assert lines[-1].startswith("40 of 3,000 rows.")
    headings = [line.split() for line in lines if line.split()[:1] == ["id"]]
    assert sum(len(heading) - 1 for heading in headings) == 16


@pytest.mark.parametrize("format", ["csv", "json"])
def test_exact_formats_send_a_terminal_no_control_characters(start, format):
    pl.DataFrame({"y_true": ["a\x1b[2J\x9b"], "y_pred": ["b"]}).write_parquet("odd.parquet")
    assert "a\\u001b[2J\\u009b" in on_terminal(start, f"matrix odd.parquet --format {format}")


@pytest.mark.parametrize("line", ["metrics p.parquet --by id --format csv", "--help"])
def test_a_closed_pipe_is_silent(start, line):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(line, stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == ""
    assert process.returncode == 141


def test_a_file_that_does_not_fit_leaves_the_old_one(start):
    Path("quota.py").write_text(
        "from resource import *\nsetrlimit(RLIMIT_FSIZE, (1000, 1000))",
    )
    process = start("metrics p.parquet --by id --define quota.py -o out.csv")
    assert process.communicate()[1] == "cmsql: Cannot write 'out.csv': File too large.\n"
    assert process.returncode == 2
    assert_untouched()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_a_redirect_is_an_error(start):
    with Path("/dev/full").open("w") as full:
        process = start("metrics p.parquet", stdout=full)
    (message,) = process.communicate()[1].splitlines()
    assert "No space left" in message
    assert process.returncode == 2


def test_define_adds_metrics_to_tables_and_to_the_macros(start):
    Path("own.py").write_text(
        "import cmsql\n@cmsql.metric()\ndef net_hits(c):\n    return c.tp - c.fp"
    )
    table = start("metrics p.parquet --define own.py --metrics net_hits --format csv")
    macros = start("sql --define own.py")
    row = pl.read_csv(table.communicate()[0].encode()).row(0, named=True)
    assert row["net_hits"] == row["tp"] - row["fp"]
    assert "cm_net_hits_from_counts" in macros.communicate()[0]


def test_a_command_on_parquet_imports_no_heavy_library():
    script = (
        "import sys; from cmsql.cli import cli; "
        "cli.main(['metrics', sys.argv[1]], standalone_mode=False); "
        "sys.exit(str({'duckdb', 'numpy', 'pandas', 'pyarrow', 'altair'} & set(sys.modules) or ''))"
    )
    command = [sys.executable, "-c", script, Path("p.parquet").resolve()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.stderr.strip() == ""


def test_replacing_follows_links_and_keeps_permissions():
    Path("out.csv").chmod(0o640)
    Path("link.csv").symlink_to("out.csv")
    with replacing("link.csv") as draft:
        draft.write_text("new")
    assert Path("link.csv").is_symlink()
    assert Path("out.csv").read_text() == "new"
    assert stat.S_IMODE(Path("out.csv").stat().st_mode) == 0o640


def test_replacing_keeps_the_old_file_after_an_error():
    with pytest.raises(KeyError), replacing("out.csv") as draft:
        draft.write_text("half")
        raise KeyError
    assert_untouched()
