"""Output files that are replaced whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cmsql.errors import CmsqlError

_drafts: set[Path] = set()
_scratch_folders: set[Path] = set()


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a place where no file can go. Call it before long work."""
    target = Path(path).expanduser()
    if target.is_dir():
        problem = "it is a folder. Give a file's name"
    elif not target.parent.is_dir():
        problem = f"there is no folder {str(target.parent)!r}"
    elif not os.access(target if target.exists() else target.parent, os.W_OK):
        problem = "permission denied"
    else:
        return
    raise CmsqlError("Cannot write {path!r}: {problem}.", path=os.fspath(path), problem=problem)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, with the extension of `path`. It becomes `path` if all goes well.

    A link is followed, and a file that is replaced keeps its permissions.
    """
    check_writable(path)
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():
        yield given  # A pipe or a device has no content to keep, and must stay what it is.
        return
    target = given.resolve()
    draft = target.with_name(f".cmsql-{os.urandom(6).hex()}{given.suffix}")
    _drafts.add(draft)
    try:
        # Nobody may read the new content who could not read the old.
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())  # Some file systems report a full disk only now.
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(f"Cannot write {os.fspath(path)!r}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give a private folder for temporary files, which `discard_drafts` removes too."""
    with TemporaryDirectory(prefix="cmsql-", ignore_cleanup_errors=True) as name:
        _scratch_folders.add(folder := Path(name))
        try:
            yield folder
        finally:
            _scratch_folders.discard(folder)


def discard_drafts() -> None:
    """Remove what is being written, for a process that ends without unwinding."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)
    for folder in list(_scratch_folders):
        shutil.rmtree(folder, ignore_errors=True)
