"""How a Python function becomes a command."""

import runpy
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import polars as pl

import cmsql
from cmsql.cli.failures import Failure, explained
from cmsql.cli.flags import flags_of
from cmsql.cli.ids import refuse_ids
from cmsql.cli.terminal import progress
from cmsql.errors import dashed
from cmsql.options import SECTIONS, options_of
from cmsql.polars_engine.read.segments import slice_sets
from cmsql.signatures import listed
from cmsql.sources.paths import local_files
from cmsql.writing import check_writable

ABOUT_SOURCES = (
    "SOURCE is a Parquet, CSV or JSON Lines file, a folder or a quoted glob. Lists take commas or "
    "a repeated flag; write \\, for a comma in a name."
)


class Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with explained():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with explained():
            return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """In the order of adding, and with whole summaries, which click would cut."""
        rows = [(name, each.get_short_help_str(200)) for name, each in self.commands.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows)


class Sectioned(click.Command):
    """A command whose help puts the flags under headings, its own first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        titles = {each.name: title for title, options in SECTIONS.items() for each in options}
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in (*SECTIONS, "Other")}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[titles.get(parameter.name or "", "Other")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


@click.group(
    cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(cmsql.__version__, message="cmsql %(version)s")
def cli() -> None:
    """Evaluate classifiers from files of predictions.

    \b
      cmsql demo
      cmsql metrics 'predictions/*.parquet' --by model,day

    The exit status is 0 when done, 1 when a check failed and 2 for bad input.
    """


@dataclass(frozen=True)
class Call:
    """A function with the source and the options that the user gave."""

    function: Callable[..., Any]
    source: list[str]
    options: dict[str, Any]

    def collect(self) -> pl.DataFrame:
        with progress("Evaluating"):
            if "y_pred" in options_of(self.function.__name__):
                refuse_ids(self.source, self.options)
            result: pl.DataFrame = self.function(self.source, **self.options).lazy().collect()
        return result

    @property
    def slices(self) -> Sequence[Sequence[str]]:
        return slice_sets(self.options.get("slices"))

    @property
    def keys(self) -> list[str]:
        """The columns that tell the result's segments apart."""
        sliced = ["slice", *(name for names in self.slices for name in names)]
        period = ["period"] if "date" in self.options else []
        by = listed(self.options.get("by"))
        return list(dict.fromkeys([*by, *(sliced if self.slices else []), *period]))

    def check_output(self, path: Path) -> None:
        """Refuse, before the work, a file that cannot be written or that is being read."""
        check_writable(path)
        if not path.exists():
            return
        if any(map(path.samefile, local_files([*self.source, *self.options.get("truth", ())]))):
            raise Failure(f"{str(path)!r} is one of the sources. Write to another place.")


def command(
    function: Callable[..., Any], *extras: click.Parameter
) -> Callable[[Callable[..., None]], click.Command]:
    """Add the command for `function`, with a flag for each of its arguments.

    The decorated function gets a `Call`, and the values of `extras` by name. Its docstring is the
    help.
    """
    options = flags_of(function.__name__)

    def add(body: Callable[..., None]) -> click.Command:
        def run(source: Sequence[str], **values: Any) -> None:
            given = {name: value for name in options if (value := values.pop(name)) is not None}
            call = Call(function, list(source), given)
            for extra in extras:
                is_output = isinstance(extra.type, click.Path) and extra.type.writable
                if is_output and (path := values[extra.name or ""]):
                    call.check_output(Path(path).expanduser())
            body(call, **values)

        source = click.Argument(["source"], nargs=-1, required=True)
        added = Sectioned(
            dashed(function.__name__),
            callback=run,
            params=[source, *options.values(), *extras, DEFINE],
            help=body.__doc__,
            epilog=ABOUT_SOURCES,
        )
        cli.add_command(added)
        return added

    return add


def _define(_context: object, _option: object, paths: Sequence[str]) -> None:
    for path in paths:
        try:
            runpy.run_path(path)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == path]
            raise Failure(
                f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}"
            ) from error


DEFINE = click.Option(
    ["--define"],
    metavar="FILE.py",
    help="Run this Python file first, for the metrics that it defines.",
    type=click.Path(exists=True, dir_okay=False),
    multiple=True,
    expose_value=False,
    callback=_define,
)
