"""The `cmsql` command."""

import gc
from typing import NoReturn

# Importing a module adds its commands, and the help lists them in this order.
from cmsql.cli import table_commands as table_commands  # isort: skip
from cmsql.cli import macro_commands as macro_commands  # isort: skip
from cmsql.cli import check_command as check_command  # isort: skip
from cmsql.cli import report_commands as report_commands  # isort: skip
from cmsql.cli import demo as demo  # isort: skip
from cmsql.cli.commands import cli
from cmsql.cli.terminal import run_until_stopped


def run() -> NoReturn:
    gc.freeze()  # The imports stay until the end. Searching them for garbage slows a short run.
    run_until_stopped(lambda: cli.main(prog_name="cmsql", windows_expand_args=False))
