"""What is wrong with scores, or with a call for metrics of them."""

NOT_PROBABILITIES = (
    "The scores are not all between 0 and 1, and {name} needs probabilities. Convert them first, "
    "as a sigmoid does logits, or ask only for metrics of their order, such as roc_auc."
)
SCORE_METRIC_NEEDS_THRESHOLD = (
    "{name!r} needs a threshold. Use `metrics()`, `curve()` or `best_threshold()`."
)
SCORE_METRIC_OF_CLASSES = (
    "{name!r} is taken over several classes. Give `score_metrics()` a score column for each "
    "class, or name the class column of long-form rows with `label`."
)
SCORE_METRIC_OF_EXAMPLES = (
    "{name!r} is taken over examples with one true class each. Name their id column with `example`."
)
SCORE_METRIC_NEEDS_AVERAGE = (
    "{name!r} has a value for each class. Choose an average, such as {name}_macro, or use "
    "`class_score_metrics()`."
)
NEEDS_TOP_K = "{name!r} needs `top_k`, the number of highest scores to take."
NEEDS_ONE_SCORE = (
    "`positive`, `label` and `example` do not go with a score for each class. Leave them out, or "
    "give a single score column, with one number a row."
)
NEEDS_CLASS_SCORES = (
    "`labels` and `example` are for several classes. Give a score column for each class, or name "
    "the class column of long-form rows with `label`."
)
NO_CLASS_SCORES = (
    "Give a score column for each class, or name the class column of long-form rows with `label`. "
    "For a binary task, use `score_metrics()`."
)
NOT_ONE_TRUE_CLASS = (
    "Each example needs an id, each label at most once, and exactly one true class. Add what "
    "tells examples apart to `by`, or leave `example` out for multilabel data."
)

SCORES_AND_LABELS_DIFFER = (
    "There are {columns} score columns and {labels} labels. Give at least two columns, and a label "
    "for each in the same order."
)
SCORES_IN_OTHER_ORDER = (
    "The score columns {columns} are named after their classes, but `labels` has those in another "
    "order: {labels}. Give both in the same order."
)
CLASS_WITHOUT_SCORE = (
    "Column {name!r} has the label {label!r}, which has no score column. Name the class of each "
    "score column, in order, with `labels`."
)

TOO_MANY_HELD = (
    "Python holds every score in memory for this test or interval, and there are over {limit}. "
    "Take some groups or a sample with `where`, or run the call in SQL, which can use the disk."
)

COUNTS_NEED_ONE_SCORE = "`score_counts()` takes a single `score` column."
STORED_BINS_NOT_GIVEN = (
    "The source is stored score counts, which keep the order of the scores only by bin. Pass the "
    "`bins` that they were made with ({stored}) to `score_metrics()`, which then bounds ROC AUC."
)
STORED_BINS_DIFFER = (
    "`bins` is {bins}, but the source has score counts that were stored with {stored}. Give that "
    "number. To merge counts of several widths, give one that divides them all."
)
CUT_INSIDE_BIN = (
    "The source is stored score counts, and {option} cuts through their bin at {start}, whose "
    "examples cannot be told apart. Cut at the edges of the bins, or store more `bins`."
)
