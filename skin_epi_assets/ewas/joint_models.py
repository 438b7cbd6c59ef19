"""Several traits in one model: each one's effect given the others, for the cost of a single fit."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from skin_epi_assets.ewas import kernels
from skin_epi_assets.ewas.design import Design, Floats
from skin_epi_assets.ewas.fit_fields import FIT_FIELDS
from skin_epi_assets.ewas.linear_models import LinearModels, m_value_parts, tiles, trait_group


class JointModels:
    """Gives what `LinearModels` gives for all the sets' designs in a row.

    A set's designs are one model with each trait in turn as the trait. The last one's covariates end with
    the other traits, in the set's order.
    """

    def __init__(self, sets: Sequence[Sequence[Design]]) -> None:
        self._models = [_JointModel(designs) for designs in sets]

    def fit_betas(
        self, betas: NDArray[np.floating], *, clip: float | None = 0.001, drop_incomplete: bool = False
    ) -> Floats:
        n_cpgs = betas.shape[1]
        n_lanes = n_cpgs + -n_cpgs % kernels.TILE_WIDTH
        sizes = [len(model.separate.designs) for model in self._models]
        fits = np.empty((sum(sizes), len(FIT_FIELDS), n_lanes))
        is_accurate = np.empty((len(sizes), n_lanes), dtype=np.bool_)
        models = list(zip(self._models, np.split(fits, np.cumsum(sizes)[:-1]), is_accurate, strict=True))
        for model in self._models:
            model.separate.check_shape(betas.shape)
        for _, _, at, tile in tiles(m_value_parts(betas, clip), len(betas)):
            lanes = slice(at, at + kernels.TILE_WIDTH)
            for model, own, is_done in models:
                is_done[lanes] = model.fit_tile(tile, drop_incomplete, own[:, :, lanes])
        # All at once, since a tile costs as much for one CpG as for a full set of lanes.
        for model, own, is_done in models:
            refits = np.flatnonzero(~is_done[:n_cpgs])
            own[:, :, refits] = model.separate.fit_betas(
                betas[:, refits], clip=clip, drop_incomplete=drop_incomplete
            )
        return fits[:, :, :n_cpgs]


class _JointModel:
    def __init__(self, designs: Sequence[Design]) -> None:
        last, n_traits = designs[-1], len(designs)
        if last.covariates[len(last.covariates) - n_traits + 1 :] != tuple(d.trait for d in designs[:-1]):
            raise ValueError("the last design's covariates must end with the other designs' traits")
        self.separate = LinearModels(designs)
        self._group = trait_group([last], [0])
        # Row j turns the coefficients of the orthonormal basis into that of trait j.
        self._contrasts = np.linalg.inv(np.triu(last.basis[-n_traits:] @ last.columns[-n_traits:].T))

    @np.errstate(all="ignore")
    def fit_tile(self, tile: kernels.Tile, drop_incomplete: bool, out: Floats) -> NDArray[np.bool_]:
        """Returns the lanes that need no refit."""
        sums = kernels.reduce_tile(tile, self._group)
        n, mean_m = sums.n_observed, sums.totals / sums.n_observed
        df = n - sums.n_strata - len(sums.diagonal)
        residual = sums.unexplained - sums.products[-1] ** 2 / sums.diagonal[-1]
        effects, variances = _solve(self._contrasts, sums.gram, sums.diagonal, sums.products)
        for field, values in enumerate((n, mean_m, effects, np.sqrt(variances), residual / df, df)):
            out[:, field] = values
        is_dropped = drop_incomplete & (n < len(self._group.rows))
        out[:, 1:-1, is_dropped], out[:, -1, is_dropped] = np.nan, 0
        return is_dropped | (
            sums.is_accurate
            & (sums.diagonal[-1] > self._group.min_pivots[-1])
            & (df > 0)
            & (residual > kernels.MIN_RESIDUAL_SHARE * sums.squares)
            & (sums.squares > kernels.ROUNDING_SHARE * n * mean_m**2)
        )


@njit(cache=True, nogil=True, error_model="numpy")
def _solve(
    contrasts: NDArray[np.floating], gram: Floats, diagonal: Floats, products: Floats
) -> tuple[Floats, Floats]:
    """Each contrast of the last columns, and its unscaled variance, from the lanes' LDL factors."""
    n_traits, n_lanes = len(contrasts), diagonal.shape[1]
    first = len(diagonal) - n_traits
    effects, variances = np.zeros((n_traits, n_lanes)), np.zeros((n_traits, n_lanes))
    left, scaled = np.empty((n_traits, n_lanes)), np.empty(n_lanes)
    for trait in range(n_traits):
        for column in range(trait, n_traits):
            left[column] = contrasts[trait, column]
        for pivot in range(trait, n_traits):
            for lane in range(n_lanes):
                scaled[lane] = left[pivot, lane] / diagonal[first + pivot, lane]
                effects[trait, lane] += scaled[lane] * products[first + pivot, lane]
                variances[trait, lane] += scaled[lane] * left[pivot, lane]
            for column in range(pivot + 1, n_traits):
                for lane in range(n_lanes):
                    left[column, lane] -= scaled[lane] * gram[first + column, first + pivot, lane]
    return effects, variances
