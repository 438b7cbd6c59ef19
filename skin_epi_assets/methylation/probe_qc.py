"""Which probes to keep, from their mean detection p over the samples."""

import numpy as np
from numpy.typing import NDArray

_EVERYONE, _MALES = 0, 1


class ProbeTally:
    """Running sums of detection p per probe, over everyone and over males. Tallies add with `+`."""

    def __init__(self, n_probes: int) -> None:
        self.sums = np.zeros((2, n_probes))
        self.counts = np.zeros((2, n_probes), dtype=np.int32)

    def add(self, detection_p: NDArray[np.floating], is_male: bool | NDArray[np.bool_]) -> None:
        """Count one sample, or [samples, probes] with a flag for each. NaN is skipped."""
        samples = np.atleast_2d(detection_p)
        for p, is_of_male in zip(samples, np.broadcast_to(is_male, len(samples)), strict=True):
            groups = slice(None) if is_of_male else slice(_MALES)
            has_p = ~np.isnan(p)
            is_complete = has_p.all()
            self.sums[groups] += p if is_complete else np.where(has_p, p, 0)
            self.counts[groups] += 1 if is_complete else has_p

    def __add__(self, other: "ProbeTally") -> "ProbeTally":
        total = ProbeTally(self.sums.shape[1])
        np.add(self.sums, other.sums, out=total.sums)
        np.add(self.counts, other.counts, out=total.counts)
        return total


def judge_probes(
    tally: ProbeTally, is_chr_y: NDArray[np.bool_], *, max_mean_detection_p: float, y_among_males: bool
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each probe's mean detection p, and whether it is kept. With no p-value it is NaN, and kept.

    A chrY probe that no male has is judged on everyone, so a study of women does not keep it as noise.
    """
    with np.errstate(invalid="ignore"):
        means = tally.sums / tally.counts
    is_among_males = is_chr_y & (tally.counts[_MALES] > 0) & y_among_males
    mean_p = np.where(is_among_males, means[_MALES], means[_EVERYONE])
    return mean_p, ~(mean_p > max_mean_detection_p)
