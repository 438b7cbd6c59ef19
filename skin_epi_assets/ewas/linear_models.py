"""limma's `lmFit` for many traits in one pass, each CpG on its observed samples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from skin_epi_assets.ewas import kernels
from skin_epi_assets.ewas.design import ALIAS_TOLERANCE, Design, Floats, Indices
from skin_epi_assets.ewas.fit_fields import FIT_FIELDS

__all__ = [
    "FIT_FIELDS",
    "BlockModels",
    "LinearModels",
    "m_value_parts",
    "m_values",
    "residuals",
    "tiles",
    "trait_group",
]

# M-values are made this many at a time, so that each step finds the last one's output in cache.
_VALUES_PER_STEP = 32_768
_CPGS_PER_STEP = 8 * kernels.TILE_WIDTH


def m_values(betas: NDArray[np.floating], *, clip: float | None = 0.001) -> Floats:
    """log2(beta / (1 - beta)) in float64, after clipping betas to [clip, 1 - clip].

    Without a clip, a beta of 0 or 1 gives an infinite value, which the fit treats as missing.
    """
    if clip is not None and not 0 <= clip < 0.5:
        raise ValueError(f"clip must be at least 0 and below 0.5, not {clip}")
    result = np.empty(betas.shape)
    step = max(1, _VALUES_PER_STEP // max(1, betas[:1].size))
    with np.errstate(divide="ignore", invalid="ignore"):
        for first in range(0, len(betas), step):
            part = result[first : first + step]
            part[...] = betas[first : first + step]
            if clip is not None:
                np.clip(part, clip, 1 - clip, out=part)
            part /= 1 - part
            np.log2(part, out=part)
    return result


class BlockModels(Protocol):
    def fit_betas(
        self, betas: NDArray[np.floating], *, clip: float | None, drop_incomplete: bool
    ) -> Floats: ...


class LinearModels:
    """Fits designs together. Those with the same samples and covariates share most of the work.

    A design's result is the same, bit for bit, whatever the other designs and however the CpGs are split.
    """

    def __init__(self, designs: Sequence[Design]) -> None:
        self.designs = tuple(designs)
        members: dict[tuple[bytes, ...], list[int]] = {}
        for index, design in enumerate(self.designs):
            shared = (design.rows, design.stratum_bounds, design.columns[:-1], design.basis[:-1])
            members.setdefault(tuple(part.tobytes() for part in shared), []).append(index)
        self._groups = [trait_group(self.designs, indices) for indices in members.values()]
        self._min_samples = max((int(design.rows.max()) + 1 for design in self.designs), default=0)

    def fit(self, m_values: NDArray[np.floating], *, drop_incomplete: bool = False) -> Floats:
        """[designs, FIT_FIELDS, CpGs] from M-values [samples, CpGs]. A value that is not finite is missing.

        With `drop_incomplete`, a CpG that is missing in any of a design's samples is not fitted for it.
        Where the covariates explain the trait fully on a CpG's observed samples, its effect is NaN;
        limma would drop a covariate instead, and report a confounded effect.
        """
        return self._fit([np.ascontiguousarray(m_values, dtype=np.float64)], m_values.shape, drop_incomplete)

    def fit_betas(
        self, betas: NDArray[np.floating], *, clip: float | None = 0.001, drop_incomplete: bool = False
    ) -> Floats:
        """The same as `fit(m_values(betas))`, but faster, as it never holds all the M-values."""
        return self._fit(m_value_parts(betas, clip), betas.shape, drop_incomplete)

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """The kernels do not check bounds."""
        if len(shape) != 2 or shape[0] < self._min_samples:
            raise ValueError(
                f"expected [samples, CpGs] with at least {self._min_samples} samples, not {shape}"
            )

    def _fit(self, parts: Iterable[Floats], shape: tuple[int, ...], drop_incomplete: bool) -> Floats:
        self.check_shape(shape)
        fits = np.empty((len(self.designs), len(FIT_FIELDS), shape[1]))
        for part, start, at, tile in tiles(parts, shape[0]):
            for group in self._groups:
                kernels.fit_tile(part, start, tile, group, drop_incomplete, fits, at)
        return fits


def residuals(design: Design, m_values: Floats) -> tuple[Floats, Floats, Indices]:
    """From M-values [CpGs, samples]: the trait's and the CpG's residuals, and the residual df, of each CpG.

    Both are [CpGs, the design's samples], from a fit on the CpG's observed samples, and zero elsewhere.
    """
    if m_values.shape[1] <= design.rows.max():
        raise ValueError(f"expected [CpGs, more than {design.rows.max()} samples], not {m_values.shape}")
    out, dfs = np.zeros((2, len(m_values), design.n)), np.empty(len(m_values), dtype=np.int64)
    kernels.fill_residuals(np.ascontiguousarray(m_values), trait_group([design], [0]), out, dfs)
    return out[0], out[1], dfs


def m_value_parts(betas: NDArray[np.floating], clip: float | None) -> Iterator[Floats]:
    for start in range(0, betas.shape[-1], _CPGS_PER_STEP):
        yield m_values(betas[:, start : start + _CPGS_PER_STEP], clip=clip)


def tiles(parts: Iterable[Floats], n_samples: int) -> Iterator[tuple[Floats, int, int, kernels.Tile]]:
    """One tile, loaded again and again: with its part, and its first CpG in that part and among all."""
    tile = kernels.Tile(
        values=kernels.aligned_zeros(n_samples),
        n_missing=np.empty(n_samples, dtype=np.int64),
        missing_lanes=np.empty((n_samples, kernels.TILE_WIDTH), dtype=np.uint8),
    )
    n_done = 0
    for part in parts:
        for start in range(0, part.shape[1], kernels.TILE_WIDTH):
            kernels.load_tile(part, start, tile)
            yield part, start, n_done + start, tile
        n_done += part.shape[1]


def trait_group(designs: Sequence[Design], indices: list[int]) -> kernels.TraitGroup:
    members = [designs[index] for index in indices]
    first = members[0]

    def covariates_then_traits(part: Callable[[Design], Floats]) -> Floats:
        return np.concatenate([part(first)[:-1], *(part(design)[-1:] for design in members)])

    basis = covariates_then_traits(lambda design: design.basis).T
    # A column that was only just kept can become aliased with few samples missing: leave that to a refit.
    near_aliasing = (2 * ALIAS_TOLERANCE / covariates_then_traits(lambda design: design.shares_left)) ** 2
    return kernels.TraitGroup(
        rows=first.rows,
        stratum_bounds=first.stratum_bounds,
        strata=np.repeat(np.arange(len(first.stratum_bounds) - 1), np.diff(first.stratum_bounds)),
        columns=covariates_then_traits(lambda design: design.columns),
        basis=np.ascontiguousarray(np.pad(basis, [(0, -first.n % kernels.SAMPLES_PER_STEP), (0, 0)])),
        min_pivots=np.maximum(kernels.MIN_PIVOT, near_aliasing),
        trait_lengths=np.array([design.lengths[-1] for design in members]),
        design_indices=np.array(indices, dtype=np.int64),
    )
