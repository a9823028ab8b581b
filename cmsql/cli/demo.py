"""A first run that needs no data."""

import shlex
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import click

from cmsql.cli.commands import cli
from cmsql.cli.failures import Failure
from cmsql.cli.output import say
from cmsql.cli.terminal import printable
from cmsql.extras import INSTALL_REPORT
from cmsql.writing import replacing

FILES = {"data": "predictions.parquet", "report": "report.html"}
TOUR = {
    "How good is each model?": "metrics {data} --by model --metrics precision,recall,f1",
    "What does the newest get wrong?": """matrix {data} --where "model = 'v3'" """,
    "Are the newer ones better, or lucky?": (
        "compare {data} --baseline v1 --example example --metrics f1"
    ),
    "Is the newest better everywhere?": (
        """worst-slices {data} --where "model = 'v3'" --columns region,device,day --top 3"""
    ),
}
NEXT = (
    "metrics {data} --by model --slices region,device --metrics f1 --confidence 0.95",
    "metrics {data} --by model --date day --every 1w --metrics recall",
    "best-threshold {data} --by model --maximize recall --at-least precision=0.9",
    "score-metrics {data} --by model",
    "check {data} --baseline v1 --example example --slices region+device --rule 'f1_drop <= 0.02'",
)
REPORT = "report {data} -o {report}"


@cli.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
def demo(folder: Path | None) -> None:
    """Make up some predictions, and evaluate them.

    The files go to FOLDER, by default a new one called cmsql-demo. Nothing is overwritten.
    """
    from cmsql.cli.synthetic import predictions

    folder = folder or _unused_folder()
    paths = {role: folder / name for role, name in FILES.items()}
    for path in paths.values():
        if _is_taken(path):
            raise Failure(f"{str(path)!r} exists already. Give another folder, or none.")
    folder.mkdir(parents=True, exist_ok=True)
    rows = predictions()
    with replacing(paths["data"]) as draft:
        rows.write_parquet(draft)
    say(printable(f"Wrote {rows.height:,} synthetic predictions to {paths['data']}."))
    say(f"None of it is real. Columns: {', '.join(rows.columns)}.")

    quoted = {role: shlex.quote(str(path)) for role, path in paths.items()}
    for question, line in TOUR.items():
        _run(question, line.format(**quoted))
    say("\nTry next:")
    for line in NEXT:
        say(printable(f"  cmsql {line.format(**quoted)}"))
    if find_spec("vl_convert") and find_spec("jinja2"):
        _run("All of it on one page:", REPORT.format(**quoted))
    else:
        say(f"\nCharts and an HTML report need more libraries. {INSTALL_REPORT}")


def _run(question: str, line: str) -> None:
    say(f"\n{question}\n$ cmsql {printable(line.strip())}\n")
    cli.main(shlex.split(line), standalone_mode=False)


def _is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _unused_folder() -> Path:
    folders = (Path("cmsql-demo" if i == 1 else f"cmsql-demo-{i}") for i in count(1))
    return next(folder for folder in folders if not _is_taken(folder))
