"""The `cmsql` command."""

from typing import NoReturn

from cmsql.cli import tables as tables  # Importing a module adds its commands.
from cmsql.cli.commands import cli
from cmsql.cli.terminal import run_until_stopped


def main() -> NoReturn:
    run_until_stopped(lambda: cli.main(prog_name="cmsql", windows_expand_args=False))
