"""The start of the `cmsql` command, and of `python -m cmsql`."""

import signal
from typing import NoReturn


def main() -> NoReturn:
    # Python's own handler would print a traceback for a Ctrl-C during the imports.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from cmsql.cli import run

    run()


if __name__ == "__main__":
    main()
