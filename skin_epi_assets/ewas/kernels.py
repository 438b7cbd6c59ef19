"""Compiled least squares for a tile of CpGs and the traits that share their samples and covariates.

M-values are centred within strata on their observed samples, and missing ones become zero. Their products
with an orthonormal basis of the model are then exactly those of the observed samples. Only the basis's own
Gram matrix changes with the mask, by one outer product per missing sample. Where that leaves it nearly
singular, or the fit is nearly perfect, the CpG is refitted from its observed values.

No sum mixes CpGs or traits, and every sum has a fixed order. So a result is the same, bit for bit, whatever
else is fitted with it, which a BLAS product does not promise.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skin_epi_assets.ewas.design import ALIAS_TOLERANCE, Floats, Indices
from skin_epi_assets.ewas.fit_fields import FIT_FIELDS

_N, _MEAN_M, _LOG_FC, _UNSCALED_SD, _RESIDUAL_VARIANCE, _RESIDUAL_DF = range(len(FIT_FIELDS))

TILE_WIDTH = 128
SAMPLES_PER_STEP = 8

# Subtracting sums of squares loses digits. Below these shares of the total, a refit keeps them.
MIN_PIVOT = 1e-2
MIN_RESIDUAL_SHARE = 1e-5
# Variation below this share of the squared mean is rounding error: the CpG is constant.
ROUNDING_SHARE = 1e-26

_compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})


class Tile(NamedTuple):
    """`TILE_WIDTH` CpGs, called lanes, across all samples."""

    values: Floats
    """[samples, lanes], zero where missing."""
    n_missing: Indices
    """[samples]"""
    missing_lanes: NDArray[np.uint8]
    """[samples, lanes]: the first `n_missing` of each row."""


class TraitGroup(NamedTuple):
    """Designs that differ only in their trait. Along the columns, covariates come first and then traits."""

    rows: Indices
    stratum_bounds: Indices
    strata: Indices
    """[samples]"""
    columns: Floats
    """[columns, samples], as given."""
    basis: Floats
    """[samples, basis columns], with rows of zeros up to a multiple of `SAMPLES_PER_STEP`."""
    min_pivots: Floats
    """[basis columns]"""
    trait_lengths: Floats
    design_indices: Indices


class Reduced(NamedTuple):
    """A tile's sums, with the covariates eliminated. The last axis of each is the lanes."""

    n_observed: Indices
    n_strata: Indices
    totals: Floats
    squares: Floats
    unexplained: Floats
    products: Floats
    diagonal: Floats
    gram: Floats
    is_accurate: NDArray[np.bool_]


@_compiled
def aligned_zeros(n_rows: int) -> Floats:
    """[rows, lanes], starting on a cache line. A vector that straddles two lines costs two loads."""
    padded = np.zeros(n_rows * TILE_WIDTH + 8)
    first = (8 - np.int64(padded.ctypes.data) // 8 % 8) % 8
    return padded[first : first + n_rows * TILE_WIDTH].reshape((n_rows, TILE_WIDTH))


@_compiled
def load_tile(m_values: Floats, start: int, tile: Tile) -> None:
    """Fill the tile from CpG `start` onwards. Lanes past the last CpG are zero."""
    width = min(TILE_WIDTH, m_values.shape[1] - start)
    for row in range(m_values.shape[0]):
        source, values, lanes = m_values[row, start:], tile.values[row], tile.missing_lanes[row]
        n_missing = 0
        for lane in range(width):
            values[lane] = source[lane]
            n_missing += not np.isfinite(source[lane])
        for lane in range(width, TILE_WIDTH):
            values[lane] = 0.0
        tile.n_missing[row] = n_missing
        found, lane = 0, 0
        while found < n_missing:
            if not np.isfinite(values[lane]):
                values[lane] = 0.0
                lanes[found] = lane
                found += 1
            lane += 1


@_compiled
def _stratum_means(tile: Tile, group: TraitGroup, means: Floats, totals: Floats) -> None:
    values, n_missing, missing_lanes = tile
    rows, bounds = group.rows, group.stratum_bounds
    counts = np.empty(TILE_WIDTH)
    for stratum in range(len(bounds) - 1):
        size = bounds[stratum + 1] - bounds[stratum]
        for lane in range(TILE_WIDTH):
            means[stratum, lane] = 0.0
            counts[lane] = size
        for sample in range(bounds[stratum], bounds[stratum + 1]):
            row = rows[sample]
            for lane in range(TILE_WIDTH):
                means[stratum, lane] += values[row, lane]
            for index in range(n_missing[row]):
                counts[missing_lanes[row, index]] -= 1.0
        for lane in range(TILE_WIDTH):
            totals[lane] += means[stratum, lane]
            means[stratum, lane] /= max(counts[lane], 1.0)


@_compiled
def _project(tile: Tile, group: TraitGroup, means: Floats, products: Floats, squares: Floats) -> None:
    """Add up the centred values' squares [lanes] and their products with the basis [columns, lanes]."""
    values, n_missing, missing_lanes = tile
    rows, strata, basis = group.rows, group.strata, group.basis
    centred = aligned_zeros(SAMPLES_PER_STEP)
    weights = np.empty(SAMPLES_PER_STEP)
    for first in range(0, len(rows), SAMPLES_PER_STEP):
        for step in range(SAMPLES_PER_STEP):
            if first + step >= len(rows):
                for lane in range(TILE_WIDTH):
                    centred[step, lane] = 0.0
                continue
            row, stratum = rows[first + step], strata[first + step]
            for lane in range(TILE_WIDTH):
                centred[step, lane] = values[row, lane] - means[stratum, lane]
            for index in range(n_missing[row]):
                centred[step, missing_lanes[row, index]] = 0.0
        for lane in range(TILE_WIDTH):
            total = squares[lane]
            for step in range(SAMPLES_PER_STEP):
                total += centred[step, lane] * centred[step, lane]
            squares[lane] = total
        for column in range(basis.shape[1]):
            for step in range(SAMPLES_PER_STEP):
                weights[step] = basis[first + step, column]
            for lane in range(TILE_WIDTH):
                total = products[column, lane]
                for step in range(SAMPLES_PER_STEP):
                    total += weights[step] * centred[step, lane]
                products[column, lane] = total


@_compiled
def _remove_missing(
    tile: Tile, group: TraitGroup, gram: Floats, diagonal: Floats, n_observed: Indices, n_strata: Indices
) -> None:
    """Take each lane's missing samples out of the basis's Gram matrix, and out of the counts.

    `gram` is [columns, covariates, lanes], below the `diagonal` [columns, lanes]. Removing a sample moves
    its stratum's mean, as in Welford's update run backwards.
    """
    _, n_missing, missing_lanes = tile
    rows, bounds, basis = group.rows, group.stratum_bounds, group.basis
    n_columns, n_covariates = gram.shape[:2]
    current_stratum = np.full(TILE_WIDTH, -1)
    n_left = np.empty(TILE_WIDTH)
    removed = np.empty((TILE_WIDTH, n_columns))
    deviation = np.empty(n_columns)
    for sample in range(len(rows)):
        row, stratum = rows[sample], group.strata[sample]
        for index in range(n_missing[row]):
            lane = missing_lanes[row, index]
            if current_stratum[lane] != stratum:
                current_stratum[lane] = stratum
                n_left[lane] = bounds[stratum + 1] - bounds[stratum]
                for column in range(n_columns):
                    removed[lane, column] = 0.0
            size = n_left[lane]
            n_left[lane] -= 1.0
            n_observed[lane] -= 1
            if size == 1.0:
                n_strata[lane] -= 1
                continue
            share, weight = 1.0 / size, size / (size - 1.0)
            for column in range(n_columns):
                deviation[column] = basis[sample, column] + share * removed[lane, column]
                removed[lane, column] += basis[sample, column]
                scaled = weight * deviation[column]
                diagonal[column, lane] -= scaled * deviation[column]
                for covariate in range(min(column, n_covariates)):
                    gram[column, covariate, lane] -= scaled * deviation[covariate]


@_compiled
def _eliminate_covariates(
    gram: Floats, diagonal: Floats, products: Floats, squares: Floats, min_pivots: Floats
) -> NDArray[np.bool_]:
    """Leave in `diagonal`, `products` and `squares` what the covariates do not explain.

    Returns the lanes where that was accurate.
    """
    n_columns, n_covariates = gram.shape[:2]
    is_accurate = np.ones(TILE_WIDTH, dtype=np.bool_)
    inverse, factor = np.empty(TILE_WIDTH), np.empty(TILE_WIDTH)
    for pivot in range(n_covariates):
        for lane in range(TILE_WIDTH):
            is_accurate[lane] &= diagonal[pivot, lane] > min_pivots[pivot]
            inverse[lane] = 1.0 / diagonal[pivot, lane]
            squares[lane] -= inverse[lane] * products[pivot, lane] * products[pivot, lane]
        for column in range(pivot + 1, n_columns):
            for lane in range(TILE_WIDTH):
                factor[lane] = gram[column, pivot, lane] * inverse[lane]
                diagonal[column, lane] -= factor[lane] * gram[column, pivot, lane]
            _subtract(products[column], factor, products[pivot])
            for covariate in range(pivot + 1, min(column, n_covariates)):
                _subtract(gram[column, covariate], factor, gram[covariate, pivot])
    return is_accurate


@_compiled
def _subtract(target: Floats, factor: Floats, source: Floats) -> None:
    for lane in range(TILE_WIDTH):
        target[lane] -= factor[lane] * source[lane]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@_compiled
def _project_out(target: Floats, direction: Floats, squared_length: float) -> float:
    coefficient = _dot(target, direction) / squared_length
    for index in range(len(target)):
        target[index] -= coefficient * direction[index]
    return coefficient


@_compiled
def _observed_columns(m_values: Floats, group: TraitGroup) -> tuple[Floats, Floats]:
    """The group's columns and then one CpG, on its observed samples and centred within strata.

    Also returns their squared norms before centring.
    """
    bounds, n_columns = group.stratum_bounds, len(group.columns)
    observed = np.empty(len(group.rows), dtype=np.int64)
    observed_bounds = np.zeros(len(bounds), dtype=np.int64)
    n = 0
    for sample in range(len(group.rows)):
        observed[n] = sample
        n += np.isfinite(m_values[group.rows[sample]])
        observed_bounds[group.strata[sample] + 1] = n
    centred, squared_norms = np.empty((n_columns + 1, n)), np.empty(n_columns + 1)
    for column in range(n_columns + 1):
        values = centred[column]
        for index in range(n):
            sample = observed[index]
            values[index] = (
                group.columns[column, sample] if column < n_columns else m_values[group.rows[sample]]
            )
        squared_norms[column] = _dot(values, values)
        for stratum in range(len(bounds) - 1):
            first, last = observed_bounds[stratum], observed_bounds[stratum + 1]
            total = 0.0
            for index in range(first, last):
                total += values[index]
            for index in range(first, last):
                values[index] -= total / (last - first)
    return centred, squared_norms


@_compiled
def _sweep(centred: Floats, squared_norms: Floats, n_columns: int, df: int) -> int:
    """Project the first columns out of all later ones, skipping aliased ones. Returns the df left."""
    for column in range(n_columns):
        left = _dot(centred[column], centred[column])
        if df > 0 and left > ALIAS_TOLERANCE**2 * squared_norms[column]:
            df -= 1
            for later in range(column + 1, len(centred)):
                _project_out(centred[later], centred[column], left)
    return df


@_compiled
def _refit(m_values: Floats, group: TraitGroup, df: int, is_constant: bool) -> Floats:
    """One CpG by Gram-Schmidt, with R's rule for aliased columns. `df` is its samples less its strata.

    Returns [traits, fields]; the first two fields are not filled.
    """
    centred, squared_norms = _observed_columns(m_values, group)
    n_traits = len(group.design_indices)
    n_covariates = len(group.columns) - n_traits
    if is_constant:
        centred[-1].fill(0.0)
    df = _sweep(centred, squared_norms, n_covariates, df)
    fits = np.full((n_traits, len(FIT_FIELDS)), np.nan)
    for trait in range(n_traits):
        column, residuals, trait_df = n_covariates + trait, centred[-1].copy(), df
        left = _dot(centred[column], centred[column])
        if df > 0 and left > ALIAS_TOLERANCE**2 * squared_norms[column]:
            trait_df -= 1
            fits[trait, _LOG_FC] = _project_out(residuals, centred[column], left)
            fits[trait, _UNSCALED_SD] = 1.0 / np.sqrt(left)
        fits[trait, _RESIDUAL_DF] = trait_df
        if trait_df > 0:
            fits[trait, _RESIDUAL_VARIANCE] = _dot(residuals, residuals) / trait_df
    return fits


@_compiled
def fill_residuals(m_values: Floats, group: TraitGroup, out: Floats, dfs: Indices) -> None:
    """For a group of one trait and M-values [CpGs, samples], fill `out` [2, CpGs, the group's samples].

    It gets what the covariates leave of the trait on each CpG's observed samples, and the CpG's residuals.
    """
    for cpg in range(len(m_values)):
        centred, squared_norms = _observed_columns(m_values[cpg], group)
        df, n, stratum = 0, 0, -1
        observed = np.empty(centred.shape[1], dtype=np.int64)
        for sample in range(len(group.rows)):
            if np.isfinite(m_values[cpg, group.rows[sample]]):
                df += group.strata[sample] == stratum
                stratum, observed[n] = group.strata[sample], sample
                n += 1
        dfs[cpg] = _sweep(centred, squared_norms, len(group.columns), df)
        for index in range(n):
            out[0, cpg, observed[index]] = centred[-2, index]
            out[1, cpg, observed[index]] = centred[-1, index]


@_compiled
def reduce_tile(tile: Tile, group: TraitGroup) -> Reduced:
    n_columns, n_traits = group.basis.shape[1], len(group.design_indices)
    n_covariates = n_columns - n_traits
    means, totals = aligned_zeros(len(group.stratum_bounds) - 1), np.zeros(TILE_WIDTH)
    _stratum_means(tile, group, means, totals)
    products, squares = aligned_zeros(n_columns), np.zeros(TILE_WIDTH)
    _project(tile, group, means, products, squares)
    gram, diagonal = np.zeros((n_columns, n_covariates, TILE_WIDTH)), np.ones((n_columns, TILE_WIDTH))
    n_observed, n_strata = np.full(TILE_WIDTH, len(group.rows)), np.full(TILE_WIDTH, len(means))
    _remove_missing(tile, group, gram, diagonal, n_observed, n_strata)
    unexplained = squares.copy()
    is_accurate = _eliminate_covariates(gram, diagonal, products, unexplained, group.min_pivots)
    return Reduced(n_observed, n_strata, totals, squares, unexplained, products, diagonal, gram, is_accurate)


@_compiled
def fit_tile(
    m_values: Floats, start: int, tile: Tile, group: TraitGroup, drop_incomplete: bool, out: Floats, at: int
) -> None:
    """Fit the tile that was loaded from CpG `start`, into `out` [designs, fields, CpGs] from CpG `at`."""
    n_traits = len(group.design_indices)
    n_covariates = group.basis.shape[1] - n_traits
    n_observed, n_strata, totals, squares, unexplained, products, diagonal, _, is_accurate = reduce_tile(
        tile, group
    )

    min_observed = len(group.rows) if drop_incomplete else 1
    no_refit = np.empty((0, len(FIT_FIELDS)))
    for lane in range(min(TILE_WIDTH, m_values.shape[1] - start)):
        n, cpg, refit = n_observed[lane], at + lane, no_refit
        df = n - n_strata[lane] - n_covariates - 1
        for trait in range(n_traits):
            design, column = group.design_indices[trait], n_covariates + trait
            out[design, _N, cpg] = n
            if n < min_observed:
                for field in range(_MEAN_M, _RESIDUAL_DF):
                    out[design, field, cpg] = np.nan
                out[design, _RESIDUAL_DF, cpg] = 0.0
                continue
            out[design, _MEAN_M, cpg] = totals[lane] / n
            pivot, length = diagonal[column, lane], group.trait_lengths[trait]
            slope = products[column, lane] / pivot
            residual = unexplained[lane] - slope * products[column, lane]
            is_constant = squares[lane] <= ROUNDING_SHARE * totals[lane] ** 2 / n
            if (
                is_accurate[lane]
                and pivot > group.min_pivots[column]
                and df > 0
                and (is_constant or residual > MIN_RESIDUAL_SHARE * squares[lane])
            ):
                out[design, _LOG_FC, cpg] = 0.0 if is_constant else slope / length
                out[design, _UNSCALED_SD, cpg] = 1.0 / (length * np.sqrt(pivot))
                out[design, _RESIDUAL_VARIANCE, cpg] = 0.0 if is_constant else residual / df
                out[design, _RESIDUAL_DF, cpg] = df
                continue
            if len(refit) == 0:
                refit = _refit(m_values[:, start + lane], group, n - n_strata[lane], is_constant)
            for field in range(_LOG_FC, len(FIT_FIELDS)):
                out[design, field, cpg] = refit[trait, field]
