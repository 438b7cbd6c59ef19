"""The linear model of one trait: its samples, its columns, and what the covariates leave of the trait."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from skin_epi_assets.errors import CannotAnalyse

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# R's rule: a column is aliased when the columns before it leave less than this share of its norm.
ALIAS_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Design:
    """Intercept, trait and covariates, with the samples sorted by stratum and then by row.

    The strata are the levels of the largest categorical covariate, usually the chip; without one there is
    a single stratum. Centring within strata stands for that covariate's columns and for the intercept.
    """

    trait: str
    covariates: tuple[str, ...]
    residual_df: int
    aliased: tuple[str, ...]
    """Columns that limma would drop. One level of a categorical covariate is named `covariate=level`."""
    rows: Indices
    stratum_bounds: Indices
    """Stratum `s` holds the samples from `stratum_bounds[s]` up to `stratum_bounds[s + 1]`."""
    columns: Floats
    """[columns, samples]: the covariates other than the strata, then the trait."""
    basis: Floats
    """[columns not aliased, samples]: `columns`, centred and made orthonormal from first to last."""
    lengths: Floats
    """The norm of each row of `basis` before it was scaled to 1."""
    shares_left: Floats
    """`lengths` as shares of the norms of the original columns."""

    @property
    def n(self) -> int:
        return len(self.rows)

    def unexplained(self, columns: Floats) -> Floats:
        """What the covariates leave of `columns` [columns, samples in the order of `rows`]."""
        centred, covariates = _centre(columns, self.stratum_bounds)[1], self.basis[:-1]
        return centred - (centred @ covariates.T) @ covariates


def build_design(samples: pl.DataFrame, rows: ArrayLike, trait: str, covariates: Sequence[str]) -> Design:
    """The model `M ~ trait + covariates` on `samples`, whose places on the sample axis are `rows`.

    Text columns are categorical, with the first level in sorted order as the baseline. A text trait must
    have two levels, and its effect is the second minus the first.
    """
    rows = np.asarray(rows, dtype=np.int64)
    if rows.shape != (samples.height,) or len(np.unique(rows)) < len(rows) or (rows < 0).any():
        raise ValueError(f"rows must hold one distinct index for each of the {samples.height} samples")
    covariates = tuple(dict.fromkeys(covariates))
    trait_values = _trait_values(samples[trait])
    categorical = [name for name in covariates if _is_categorical(samples[name])]
    absorbed = max(categorical, key=lambda name: samples[name].n_unique(), default=None)
    levels, strata = ([], np.zeros_like(rows)) if absorbed is None else _levels(samples[absorbed])
    order = np.lexsort((rows, strata))
    bounds = np.concatenate([[0], np.cumsum(np.bincount(strata))])

    encoded = {name: _encode(samples[name]) for name in covariates if name != absorbed}
    columns = np.array([*(column for term in encoded.values() for column in term.values()), trait_values])
    columns = np.ascontiguousarray(columns[:, order])
    means, centred = _centre(columns, bounds)
    norms = np.linalg.norm(columns, axis=1)
    kept, basis, lengths = _orthonormalise(centred, norms)

    is_trait_kept = len(columns) - 1 in kept
    n_parameters = len(bounds) - 1 + len(kept) + (not is_trait_kept)
    if n_parameters >= len(rows):
        raise CannotAnalyse(
            f"{trait} has {len(rows)} samples for {n_parameters} parameters, which leaves no residual "
            "degrees of freedom. Add samples or use fewer covariates."
        )
    if not is_trait_kept:
        raise CannotAnalyse(
            f"{trait} is fully explained by the covariates ({', '.join(covariates)}) in its {len(rows)} "
            "samples, so its own effect cannot be estimated."
        )

    # A rotation of the model matrix that keeps every norm and angle, in about one dimension per stratum.
    root_sizes = np.sqrt(np.diff(bounds))
    rotated = np.hstack([means * root_sizes, np.linalg.qr(centred.T).R.T])
    first = {"intercept": np.pad(root_sizes, (0, rotated.shape[1] - len(root_sizes)))}, {trait: rotated[-1]}
    remaining = iter(rotated)
    terms = {name: {column: next(remaining) for column in term} for name, term in encoded.items()}
    aliased = _aliased([*first, *terms.values()])
    # The strata's own columns cost the cube of their number, and matter only if they explain something more.
    if absorbed is not None and (len(levels) == 1 or len(kept) != len(columns) - len(aliased)):
        indicators = np.eye(len(root_sizes), rotated.shape[1]) * root_sizes[:, None]
        own = indicators[1:] if levels[1:] else indicators
        terms[absorbed] = dict(zip(_level_names(absorbed, levels), own, strict=True))
        aliased = _aliased([*first, *(terms[name] for name in covariates)])

    return Design(
        trait=trait,
        covariates=covariates,
        residual_df=len(rows) - n_parameters,
        aliased=aliased,
        rows=rows[order],
        stratum_bounds=bounds,
        columns=columns,
        basis=basis,
        lengths=lengths,
        shares_left=lengths / norms[kept],
    )


def share_explained(samples: pl.DataFrame, trait: str, covariate: str) -> float:
    """The share of the trait's variance that one covariate explains on its own (R squared, unadjusted)."""
    values = _trait_values(samples[trait])
    values = values - values.mean()
    if _is_categorical(samples[covariate]):
        _, codes = _levels(samples[covariate])
        explained = np.sum(np.bincount(codes, weights=values) ** 2 / np.bincount(codes))
    else:
        column = _numbers(samples[covariate])[None]
        _, basis, _ = _orthonormalise(column - column.mean(), np.linalg.norm(column, axis=1))
        explained = np.sum((basis @ values) ** 2)
    return min(1.0, float(explained / (values @ values)))


def _is_categorical(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _refuse_gaps(column: pl.Series, n_gaps: int) -> None:
    if n_gaps:
        raise CannotAnalyse(f"{column.name} is missing or infinite in {n_gaps} of {len(column)} samples.")


def _numbers(column: pl.Series) -> Floats:
    values = column.cast(pl.Float64).to_numpy()
    _refuse_gaps(column, int(np.sum(~np.isfinite(values))))
    return values


def _levels(column: pl.Series) -> tuple[list[str], Indices]:
    _refuse_gaps(column, column.null_count())
    text = column.cast(pl.String)
    return text.unique().sort().to_list(), text.rank("dense").to_numpy().astype(np.int64) - 1


def _level_names(name: str, levels: list[str]) -> list[str]:
    # A covariate with one level keeps one constant column, so that it is reported as aliased.
    return [f"{name}={level}" for level in levels[1:]] or [name]


def _encode(column: pl.Series) -> dict[str, Floats]:
    if not _is_categorical(column):
        return {column.name: _numbers(column)}
    levels, codes = _levels(column)
    names = _level_names(column.name, levels)
    return {name: (codes == code).astype(np.float64) for code, name in enumerate(names, start=1)}


def _trait_values(column: pl.Series) -> Floats:
    if column.is_empty():
        raise CannotAnalyse(f"No sample has a value of {column.name}.")
    values, *other_levels = _encode(column).values()
    if other_levels:
        raise CannotAnalyse(
            f"{column.name} is text with {len(other_levels) + 2} different values. "
            "A trait must be numeric or have two levels."
        )
    if np.linalg.norm(values - values.mean()) <= ALIAS_TOLERANCE * np.linalg.norm(values):
        raise CannotAnalyse(f"{column.name} is constant: it is {column[0]} in all {len(column)} samples.")
    return values


def _centre(columns: Floats, bounds: Indices) -> tuple[Floats, Floats]:
    """The means [columns, strata], and the columns less those means."""
    sizes = np.diff(bounds)
    means = np.add.reduceat(columns, bounds[:-1], axis=1) / sizes
    centred = columns - np.repeat(means, sizes, axis=1)
    # A second pass removes what rounding left of a large mean.
    return means, centred - np.repeat(np.add.reduceat(centred, bounds[:-1], axis=1) / sizes, sizes, axis=1)


def _orthonormalise(columns: Floats, norms: Floats) -> tuple[list[int], Floats, Floats]:
    """Gram-Schmidt that skips aliased columns: the indices kept, their basis, and their lengths."""
    kept: list[int] = []
    basis = np.empty_like(columns)
    lengths = []
    for index, column in enumerate(columns):
        earlier = basis[: len(kept)]
        for _ in range(2):  # One projection loses orthogonality when little of the column is left.
            column = column - (earlier @ column) @ earlier
        length = np.linalg.norm(column)
        if length > ALIAS_TOLERANCE * norms[index]:
            basis[len(kept)] = column / length
            kept.append(index)
            lengths.append(length)
    return kept, basis[: len(kept)], np.array(lengths)


def _aliased(terms: list[dict[str, Floats]]) -> tuple[str, ...]:
    named_columns = [named for term in terms for named in term.items()]
    columns = np.array([column for _, column in named_columns])
    kept = set(_orthonormalise(columns, np.linalg.norm(columns, axis=1))[0])
    return tuple(name for index, (name, _) in enumerate(named_columns) if index not in kept)
