"""What a file holds, by its name. The twin in SQL is _cm_source_format."""

import re

from cmsql.errors import CmsqlError
from cmsql.messages.sources import FOREIGN_FORMAT, SEVERAL_KINDS

TEXT = ("csv", "json")

_PACKED = r"(\.gz|\.zst)?"
_ENDINGS = {
    "csv": r"(csv|tsv|tab|txt)" + _PACKED,
    "json": r"(jsonl?|ndjson)" + _PACKED,
    "parquet": r"(parquet|parq|pq)(\.(gz|gzip|snappy|zstd?|lz4|br))?",
    "arrow": r"arrows?|feather|ipc",
    "excel": r"xls[xmb]?|ods",
    "duckdb": r"duckdb|ddb|db",
}
_FORMATS = {
    name: re.compile(rf"\.({ending})(/|\?.*)?$", re.IGNORECASE) for name, ending in _ENDINGS.items()
}
_FOREIGN = re.compile(
    r"\.(avro|orc|lance|pkl|pickle|joblib|np[yz]|pt|safetensors|h5|hdf5?|sqlite3?|rds|rdata|sav|dta"
    r"|sas7bdat|mat|arff|xml|html?|zip|7z|tar|tgz|bz2|xz)(\.gz)?$",
    re.IGNORECASE,
)
_NOTES = re.compile(
    r"(^|[/\\])(readme|licen[cs]e)[^/\\]*$"
    r"|\.(md|rst|html|pdf|png|jpe?g|svg|ya?ml|toml|log|crc|md5|sha256|py|sql|sh|ipynb)$",
    re.IGNORECASE,
)
# Beside Parquet files these describe the data. Beside text files they may be part of it.
_MAYBE_NOTES = re.compile(r"\.(txt|json)$", re.IGNORECASE)
_NO_ENDING = re.compile(r"(^|[/\\])[^./\\]+$")  # how Hive and Trino name Parquet files


def format_of(path: str) -> str:
    """The format to read a file in. A name that says nothing is taken for Parquet."""
    if foreign := _FOREIGN.search(path):
        raise CmsqlError(FOREIGN_FORMAT, file=path, format=f"a .{foreign[1].lower()} file")
    return _named_format(path) or "parquet"


def data_among(files: list[str], source: str) -> list[str]:
    """The files of a folder or glob without its notes. The rest must be of one kind."""
    kinds: dict[str, list[str]] = {}
    for file in files:
        if not _NOTES.search(file):
            kinds.setdefault(_kind(file), []).append(file)
    if "parquet" in kinds:
        kinds = {kind: alike for kind, alike in kinds.items() if not _MAYBE_NOTES.search(kind)}
    if len(kinds) > 1:
        first, second, *_ = (alike[0] for alike in kinds.values())
        raise CmsqlError(SEVERAL_KINDS, source=source, first=first, second=second)
    return [file for alike in kinds.values() for file in alike]


def _named_format(path: str) -> str | None:
    if path.endswith(".parquet"):  # the usual case, among thousands of files
        return "parquet"
    return next((name for name, ending in _FORMATS.items() if ending.search(path)), None)


def _kind(file: str) -> str:
    named = None if _MAYBE_NOTES.search(file) else _named_format(file)
    return named or ("parquet" if _NO_ENDING.search(file) else file[file.rindex(".") :].lower())
