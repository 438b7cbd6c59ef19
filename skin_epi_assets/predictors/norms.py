"""What is usual among the training people: their profiles, and their scores at each age."""

from dataclasses import dataclass

import numpy as np
import polars as pl

_PEOPLE_PER_COMPONENT = 10
_MAX_COMPONENTS = 10
_ROBUST_SDS = 4
_MIN_PEOPLE_FOR_AGES = 15
_MIN_PEOPLE_FOR_CURVE = 100
_AGE_KNOTS = 21


@dataclass(frozen=True)
class ProfileNorm:
    """The centre and main axes of the training profiles, and how far from each a usual sample lies."""

    columns: np.ndarray
    centre: np.ndarray
    axes: np.ndarray
    limits: np.ndarray

    def is_unusual(self, z: np.ndarray, is_missing: np.ndarray) -> bool:
        deviations = np.where(is_missing[self.columns], 0, z[self.columns] - self.centre)
        observed = max(1 - is_missing[self.columns].mean(), 1 / len(self.columns))
        return bool((_distances(deviations[None], self.axes)[0] / np.sqrt(observed) > self.limits).any())


def _distances(deviations: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Root mean square distance from the centre, and from the space of the axes: [samples, 2]."""
    total = np.einsum("sc,sc->s", deviations, deviations, dtype=np.float64)
    along = (np.einsum("sc,ac->sa", deviations, axes, dtype=np.float64) ** 2).sum(axis=1)
    return np.sqrt(np.column_stack([total, np.maximum(total - along, 1e-6 * total)]) / deviations.shape[1])


def fit_profile_norm(z: np.ndarray, columns: np.ndarray, folds: np.ndarray, n_people: int) -> ProfileNorm:
    """Learn from standardised betas [samples, columns]. Limits come from samples held out of the fit."""
    from scipy import linalg

    # Few axes for the number of people, so that they describe the group and cannot rebuild a person.
    n_axes = min(n_people // _PEOPLE_PER_COMPONENT, _MAX_COMPONENTS, z.shape[1] // 4)

    def fit(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = rows - rows.mean(axis=0, dtype=np.float64)
        # The cost is the cube of the side that is decomposed, so that is the shorter one.
        is_wide = len(centred) <= centred.shape[1]
        gram = centred @ centred.T if is_wide else centred.T @ centred
        leading = linalg.eigh(gram, subset_by_index=(len(gram) - 1 - n_axes, len(gram) - 1))[1][:, :0:-1]
        axes = np.linalg.qr(centred.T @ leading)[0] if is_wide else leading
        return rows.mean(axis=0), axes.T.astype(np.float32, order="C")

    distances = np.empty((len(z), 2))
    for fold in np.unique(folds):
        others = z[folds != fold]
        centre, axes = fit(others)
        # A new sample has no part in the scales either, which in a small study puts it further out.
        stretch = (z.std(axis=0) + 0.1) / (others.std(axis=0) + 0.1)
        distances[folds == fold] = _distances((z[folds == fold] - centre) * stretch, axes)
    logs = np.log(distances + 1e-12)
    middle = np.median(logs, axis=0)
    robust_limit = middle + _ROBUST_SDS * 1.4826 * np.median(np.abs(logs - middle), axis=0)
    return ProfileNorm(columns, *fit(z), np.exp(np.maximum(robust_limit, np.quantile(logs, 0.99, axis=0))))


@dataclass(frozen=True)
class AgeNorms:
    """The mean and standard deviation of out-of-fold scores at a grid of ages. Empty if ages were lacking."""

    ages: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    def compare(self, values: np.ndarray, ages: np.ndarray) -> pl.DataFrame:
        """expected_for_age, and z_for_age (the score's distance from it in standard deviations).

        Both are null for an age that is NaN or outside the training ages.
        """
        expected = sds = np.full(len(values), np.nan)
        if len(self.ages):
            expected = np.interp(ages, self.ages, self.means, left=np.nan, right=np.nan)
            sds = np.interp(ages, self.ages, self.sds)
        return pl.DataFrame({"expected_for_age": expected, "z_for_age": (values - expected) / sds}).fill_nan(
            None
        )

    def table(self) -> pl.DataFrame:
        """One row per grid age: age (years), and the mean and sd of the score, in the trait's units."""
        return pl.DataFrame({"age": self.ages, "mean": self.means, "sd": self.sds})


def fit_age_norms(predicted: np.ndarray, ages: np.ndarray, people: np.ndarray) -> AgeNorms:
    """A line in age, or a cubic given enough people, with a spread that is a line in age too."""
    is_known = ~np.isnan(ages)
    predicted, ages, n_people = predicted[is_known], ages[is_known], len(np.unique(people[is_known]))
    n_ages = len(np.unique(ages))
    if n_people < _MIN_PEOPLE_FOR_AGES or n_ages < 3 or np.ptp(predicted) == 0:
        return AgeNorms(np.empty(0), np.empty(0), np.empty(0))
    is_curved = n_people >= _MIN_PEOPLE_FOR_CURVE and n_ages >= 10
    mean = np.polynomial.Polynomial.fit(ages, predicted, 3 if is_curved else 1)
    errors = np.abs(predicted - mean(ages))
    spread = np.polynomial.Polynomial.fit(ages, errors, int(is_curved))
    grid = np.linspace(np.floor(ages.min()), np.ceil(ages.max()), _AGE_KNOTS)
    floor = errors.mean() / 4
    scaled = errors / np.maximum(spread(ages), floor)
    to_sd = np.sqrt((scaled**2).sum() / (len(ages) - mean.degree() - 1))
    return AgeNorms(grid, mean(grid), to_sd * np.maximum(spread(grid), floor))
