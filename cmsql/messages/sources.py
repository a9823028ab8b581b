"""About finding and combining files."""

NO_SOURCE = "No source was given. Pass a path, a glob or a table."
READ_TWICE = "File {file!r} would be read twice. Name each file once, and leave out links to it."
SEVERAL_KINDS = (
    "Source {source!r} holds files of several kinds, such as {first!r} and {second!r}. Name those "
    "to read with a glob such as *.parquet, or with a list of globs."
)
COMMIT_LOG = (
    "Only the commit log {log!r} tells which files beside it still count. Read that table with the "
    "engine that wrote it, and pass the result."
)
UNRELATED_TYPES = (
    "Column {column!r} is {first_type} in {first!r} but {second_type} in {second!r}. Give it one "
    "type in all files."
)
FOREIGN_FORMAT = (
    "File {file!r} is named like {format}, which cmsql does not read. Save it as Parquet, CSV or "
    "JSON Lines."
)
