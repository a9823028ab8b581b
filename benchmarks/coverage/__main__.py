"""`python -m benchmarks.coverage [study ...]` prints the tables of docs/methods.md."""

import sys

from benchmarks.coverage import clusters, differences, independent, scores, weights

STUDIES = {
    study.__name__.split(".")[-1]: study.report
    for study in (independent, weights, clusters, scores, differences)
}

for name in sys.argv[1:] or STUDIES:
    for line in (f"\n{name}\n", *STUDIES[name]()):
        print(line, flush=True)
