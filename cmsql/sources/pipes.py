"""Standard input as a file, since a source is read more than once."""

import atexit
import codecs
import os
import shutil
import stat
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from cmsql.errors import CmsqlError
from cmsql.writing import scratch_folder

# A stream has no name to go by, so its first bytes say what it is. Anything else is CSV.
_ENDINGS = {
    b"PAR1": ".parquet",
    b"ARROW1": ".arrow",
    b"\xff\xff\xff\xff": ".arrows",
    b"{": ".jsonl",
    b"[": ".json",
}


def is_pipe(path: str) -> bool:
    return Path(path).is_fifo()


def saved(path: str) -> str | None:
    """A file with all that the stream `path` gives, or None if that is no stream."""
    if path in ("-", "/dev/stdin"):
        return _saved("-", 0)
    if not is_pipe(path):
        return None
    if path.startswith(("/dev/fd/", "/proc/self/fd/")):  # the shell's <(command)
        return _saved(path, Path(path).stat().st_ino)
    raise CmsqlError(
        "{path!r} is a named pipe, which can be read only once. Send it to standard input, and "
        "give - as the source.",
        path=path,
    )


def _lasting_folder() -> Path:
    """A folder that goes when the process ends."""
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    return until_exit.enter_context(scratch_folder())


@cache
def _saved(path: str, _inode: int) -> str:
    if path == "-" and stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode):
        raise CmsqlError("The source - is standard input, but nothing is piped into it.")
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as stream:
        start = stream.read(64)
        text = start.removeprefix(codecs.BOM_UTF8).lstrip()
        ending = next((end for mark, end in _ENDINGS.items() if text.startswith(mark)), ".csv")
        copy = _lasting_folder() / f"input{ending}"
        with copy.open("wb") as file:
            file.write(start)
            shutil.copyfileobj(stream, file)
    return str(copy)
