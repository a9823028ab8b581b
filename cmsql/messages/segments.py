"""What is wrong with the options that divide rows into groups, slices and periods."""

NOT_A_COLUMN_NAME = "Expected the name of a column, but got {name}."
BAD_ROLLING = "`rolling` is {rolling}. Give a number of periods, 1 to {limit}."
TOO_MANY_WINDOWS = (
    "`rolling` would repeat the counts in over {limit} more rows, since few classes, clusters or "
    "scores recur from one period to the next. Give a longer `every` with a shorter `rolling`, "
    "fewer periods with `where`, or fewer `bins` or `thresholds` for scores."
)
HOURS_OF_DATES = "Column {name!r} holds dates, and `every='1h'` needs timestamps."
NOT_DATES = "Column {name!r} is {dtype}. `date` needs dates, timestamps or ISO text."
NOT_AN_ISO_DATE = "Column {name!r} has the value {text!r}, which is not an ISO date or time."
TOO_MANY_SLICES = "There are {size} slices. Give at most {limit} in one call."
SAME_SLICE_TITLE = (
    "Two slices would have the title {title!r}. A list of columns gives the total, 'overall', "
    "without being asked, so leave that name out. If a column is called {title!r}, rename it."
)
KEY_TWICE = (
    "The key {name!r} would appear twice among the result's columns ({columns}). Rename it, or "
    "give it once."
)
TOO_MANY_INTERVALS = (
    "The metrics with `confidence` for every class of every group make over {limit} intervals. "
    "Give fewer `metrics`, or fewer groups in one call."
)
