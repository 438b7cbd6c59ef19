"""Two-sided p-values of Student's t, for a million tests at a time.

With s = log(1 + t^2 / df), p is proportional to the integral from s upwards of
exp(-(df/2 - 1/4) x) / sqrt(2 sinh(x / 2)). Expanding sinh gives a series of incomplete gamma functions
(DiDonato and Morris 1992), of which four terms reach SciPy's precision in a fifth of its time.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import special

# Outside these bounds the fifth term would pass 1e-13 of the sum, so SciPy takes over.
_MIN_DF, _MAX_S = 100, 0.3
# Of x^2, x^4, ... in sqrt((x / 2) / sinh(x / 2)).
_COEFFICIENTS = (-1 / 48, 1 / 2560, -61 / 7741440, 1261 / 7431782400)


def two_sided_p(t: NDArray[np.float64], df: NDArray[np.float64]) -> NDArray[np.float64]:
    """For vectors of one length. NaN in either gives NaN."""
    p_values = _by_series(t, df)
    rest = np.flatnonzero(np.isnan(p_values))
    p_values[rest] = 2 * special.stdtr(df[rest], -np.abs(t[rest]))
    return p_values


@njit(cache=True, nogil=True, error_model="numpy")
def _by_series(t: NDArray[np.float64], df: NDArray[np.float64]) -> NDArray[np.float64]:
    p_values = np.full(len(t), np.nan)
    for index in range(len(t)):
        s, rate = math.log1p(t[index] ** 2 / df[index]), df[index] / 2 - 0.25
        if not (_MIN_DF <= df[index] < math.inf and s <= _MAX_S):
            continue
        u, step = rate * s, 1 / rate
        # The integral of x^(k - 1/2) exp(-rate x), from s and from 0, by parts from k = 0 upwards.
        tail, whole = math.erfc(math.sqrt(u)), 1.0
        edge = math.exp(-u) * math.sqrt(u / math.pi) * step
        tails, wholes, order = tail, whole, 0.5
        for coefficient in _COEFFICIENTS:
            for _ in range(2):
                tail, whole = order * step * tail + edge, order * step * whole
                edge, order = edge * s, order + 1
            tails, wholes = tails + coefficient * tail, wholes + coefficient * whole
        p_values[index] = min(tails / wholes, 1.0)
    return p_values
