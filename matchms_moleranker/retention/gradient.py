"""Map retention indices to one run, through hits whose times are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

_WINDOWS, _NARROWEST_WINDOW = 6, 15  # hits
_MEDIAN_DEVIATION = 0.74  # of Student's t, in units of its scale
_LEAST_SCALE = 0.9
"""A floor that was chosen, not fitted: a run's few hits may fit better by chance."""


class Gradient(NamedTuple):
    """At some rising ``times``: the index of what elutes then, and the scale of its scatter."""

    times: np.ndarray
    indices: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(cls, times: np.ndarray, indices: np.ndarray) -> Gradient:
        """By running medians, which wrong hits do not move. The scatter is wide where much elutes unretained."""
        hits = pd.DataFrame({"time": times, "index": indices}).sort_values(["time", "index"])
        width = max(len(hits) // _WINDOWS, _NARROWEST_WINDOW)

        def running_median(values: pd.Series) -> np.ndarray:
            return values.rolling(width, min_periods=1, center=True).median().to_numpy()

        middles, rising = running_median(hits["time"]), isotonic_regression(running_median(hits["index"])).x
        misses = abs(hits["index"] - np.interp(hits["time"], middles, rising))
        return cls(middles, rising, np.maximum(running_median(misses) / _MEDIAN_DEVIATION, _LEAST_SCALE))

    def deviations(self, times: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """In units of the scale. Before and after the hits, an index is only too high or too low, respectively."""
        misses = indices - np.interp(times, self.times, self.indices)
        beyond = np.where(misses > 0, times > self.times[-1], times < self.times[0])
        return np.where(beyond, np.nan, misses / np.interp(times, self.times, self.scales))
