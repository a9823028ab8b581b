"""Faults in CSV and JSON Lines files. The macros of macros/sources/ raise them for both engines."""

_HOLDS = "Column '{column}' holds '{text}', "

MISFIT_CELL = (
    _HOLDS + "which {type}, the type of its other cells, would not keep. Correct it, or read keys "
    "and labels as text with all_varchar in `csv_options`."
)
NOT_A_NUMBER = _HOLDS + "which is not a number. Correct it or leave it empty."
AMBIGUOUS_NUMBER = (
    _HOLDS + "whose mark may be a decimal mark or separate thousands. "
    "Save the file with decimal points and without thousands separators."
)
DOUBTFUL_DATE = (
    _HOLDS + "which is not a date with a certain order of day and month. "
    "Pass `date_format`, such as '%d/%m/%Y' or '%m/%d/%Y', or write dates as 2024-01-31. "
    "If the column is no date, set all_varchar in `csv_options`."
)
MISFIT_DATE = _HOLDS + "which does not fit `date_format` '{written}'."
DATE_AS_TEXT = (
    _HOLDS + "which `where` would compare as text. Convert it there with strptime, "
    "or name the column as `date`."
)
WORDS_AGAINST_NUMBERS = (
    _HOLDS + "so its labels are text (VARCHAR), but those of '{other}' are {type}. "
    "Write both columns in the same way."
)
NAMES_WITHOUT_HEADER = (
    "`csv_options` has names but not header. Set header to false if the first line is data, "
    "and to true if the names replace it."
)
ROW_UNLIKE_HEADER = (
    "File '{file}' has a row that does not fit its header. Name each column, quote cells that hold "
    "the separator, and lay out all files alike, or describe the layout in `csv_options`."
)
STRAY_QUOTE = (
    "File '{file}' has a quote that runs over several rows. If quotes are plain text there, set "
    "quote to '' in `csv_options`. If they do enclose cells, set it to '\"'."
)
REPEATED_HEADER = "File '{file}' repeats its header among the rows. Remove that line."
ROW_OF_TOTALS = "File '{file}' ends in a row of totals. Remove it."
COLUMNS_IN_ONE_OBJECT = (
    "File '{file}' is one JSON object, with a whole column of labels in an array or object. Write "
    "one object for each example, as pandas does with to_json(orient='records', lines=True)."
)
JSON_WITH_ENCODING = "JSON is always UTF-8. Leave out `encoding`, or convert the file."
