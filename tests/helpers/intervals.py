"""The widths of intervals: ours, and what the jackknife says they should be."""

import numpy as np


def width(result, name):
    return (result[f"{name}_high"] - result[f"{name}_low"]).to_numpy()


def jackknife_width(metric, clusters, *columns, **named):
    """At 95%, for dozens of clusters. `metric` gets the columns without one cluster at a time."""
    values = [
        metric(*(each[kept] for each in columns), **{k: each[kept] for k, each in named.items()})
        for kept in np.unique(clusters)[:, None] != clusters
    ]
    return 2 * 1.98 * np.sqrt((len(values) - 1) * np.var(values))
