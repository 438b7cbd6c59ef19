"""Stage one: rank CpGs by forest importance against a noise floor, and keep a panel."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skin_epi_assets.predictors.forest import ForestShape, grow_forest, to_bins
from skin_epi_assets.predictors.matrix import TrainingMatrix
from skin_epi_assets.predictors.options import PredictorOptions
from skin_epi_assets.predictors.screening import unit_curves
from skin_epi_assets.predictors.splits import keyed_hash

_FULL_TREE_LEAF = 5
_CHUNK_CPGS = 4096


@dataclass(frozen=True)
class Labels:
    """One fold's training samples, as indices into the matrix's, with their labels.

    `shuffle` moves each person's samples to another person's place, to make the noise floor's copies.
    """

    rows: np.ndarray
    y: np.ndarray
    shuffle: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, y: np.ndarray, people: np.ndarray, seed: int) -> "Labels":
        # Whole people move, so that repeated samples favour the copies as much as the real CpGs.
        _, person, sizes = np.unique(people[rows], return_inverse=True, return_counts=True)
        places = np.random.default_rng(seed).permutation(len(sizes))
        shuffle = np.empty(len(rows), np.intp)
        shuffle[np.lexsort((person, sizes[person]))] = np.lexsort((places[person], sizes[person]))
        return cls(rows, y[rows], shuffle)

    def screening_sets(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(self.rows, self.y), (self.rows[self.shuffle], self.y)]


@dataclass(frozen=True)
class Selection:
    """The supported CpGs and the panel, most important first. The panel is the first `panel_size`."""

    cpgs: np.ndarray
    importance: np.ndarray
    stability: np.ndarray
    n_supported: int
    panel_size: int

    @property
    def panel(self) -> np.ndarray:
        return self.cpgs[: self.panel_size]


def select_cpgs(
    matrix: TrainingMatrix, labels: Labels, scores: np.ndarray, options: PredictorOptions, seed: int
) -> Selection:
    """`scores` [2, CpGs] are the screen's, for the real CpGs and for their permuted copies."""
    is_permuted = options.noise_floor == "permuted"
    real, copies = _pass_screen(scores[: 1 + is_permuted], matrix.usable, options.screen_cpgs)
    bins = np.empty((len(real) + (len(copies) if is_permuted else 1), len(labels.rows)), np.uint8)
    _fill_bins(bins[: len(real)], matrix, real, labels.rows)
    if is_permuted:
        _fill_bins(bins[len(real) :], matrix, copies, labels.rows[labels.shuffle])
    else:
        bins[-1] = to_bins(np.random.default_rng(seed).standard_normal((len(labels.rows), 1)))

    line, bend = unit_curves(labels.y)
    shape = _forest_shape(options, *bins.shape)
    curved_refits = int(options.curved_refit_share * options.refits) if bend.any() else 0
    refits = np.empty((options.refits, len(bins)), np.float32)
    for refit in range(options.refits):
        target = bend if refit < curved_refits else line
        refits[refit] = grow_forest(bins, target, shape, keyed_hash(seed, refit))[1]

    importance, noise = np.split(refits.mean(axis=0, dtype=np.float64), [len(real)])
    floor = noise_floor(importance, noise, options.selection_fdr) if is_permuted else noise[0]
    n_supported = int((importance > floor).sum())
    panel_size = min(max(n_supported, options.min_panel), options.max_panel, len(real))
    # The screen breaks ties, as when there are too few samples for any tree to split.
    order = np.lexsort((-scores[0, real], -importance))[: max(panel_size, n_supported * is_permuted)]
    stability = (refits[:, order] > floor).mean(axis=0)
    return Selection(real[order], importance[order], stability, n_supported, panel_size)


def _forest_shape(options: PredictorOptions, n_columns: int, n_samples: int) -> ForestShape:
    if options.selection_trees == "full":
        return ForestShape(options.trees_per_refit, int(np.sqrt(n_columns)), _FULL_TREE_LEAF)
    # Among many candidates a strong CpG wins every split, and hides the weaker ones that move with it.
    return ForestShape(
        options.trees_per_refit, max(3, n_columns // 3000), max(2, n_samples // 12), max_depth=3
    )


def noise_floor(real: np.ndarray, copies: np.ndarray, fdr: float) -> float:
    """The lowest importance at which (1 + copies above) / (real above) <= fdr, or else the highest of all."""
    floors = np.unique(np.concatenate([[0], real, copies]))
    real_above = len(real) - np.searchsorted(np.sort(real), floors, side="right")
    copies_above = len(copies) - np.searchsorted(np.sort(copies), floors, side="right")
    passing = floors[1 + copies_above <= fdr * real_above]
    return float(passing[0] if len(passing) else floors[-1])


def _pass_screen(scores: np.ndarray, usable: np.ndarray, keep: int) -> tuple[np.ndarray, np.ndarray]:
    """Real CpGs and copies meet one threshold, set on both together so that it favours neither."""
    scores = scores[:, usable]
    passes = np.ones(scores.shape, bool)
    if 0 < keep < len(usable):
        n_passing = keep * len(scores)
        threshold = np.partition(scores, -n_passing, axis=None)[-n_passing]
        passes = scores > threshold
        passes.flat[np.flatnonzero(scores == threshold)[: n_passing - passes.sum()]] = True
        passes[0, scores[0].argmax()] = True
    return usable[passes[0]], usable[passes[-1]]


def _fill_bins(bins: np.ndarray, matrix: TrainingMatrix, cpgs: np.ndarray, rows: np.ndarray) -> None:
    for start in range(0, len(cpgs), _CHUNK_CPGS):
        chunk = slice(start, start + _CHUNK_CPGS)
        bins[chunk] = to_bins(matrix.standardised(cpgs[chunk]))[:, rows]


def describe_selection(
    selection: Selection, matrix: TrainingMatrix, y: np.ndarray, cpgs: pl.Series
) -> pl.DataFrame:
    """The "cpgs" table: one row per CpG that is in the panel or above the permuted floor.

    cpg; rank (Int32, from 1); importance (mean share of a refit's decrease in squared error); stability
    (share of refits in which it was above the floor); sign (Int8, +1 or -1, of its coefficient in a multiple
    regression on all these CpGs, ridge-penalised when there are fewer than five samples for each);
    correlation (Pearson's, with the trait alone); is_supported (above the floor); is_in_panel.
    """
    z = matrix.standardised(selection.cpgs).astype(np.float64)
    z -= z.mean(axis=0)
    line = unit_curves(y)[0]
    n, size = z.shape
    if 5 * size <= n:
        coefficients = np.linalg.lstsq(z, line)[0]
    else:
        coefficients = z.T @ np.linalg.solve(z @ z.T + size * np.eye(n), line)
    ranks = np.arange(1, size + 1, dtype=np.int32)
    return pl.DataFrame(
        {
            "cpg": cpgs.gather(selection.cpgs),
            "rank": ranks,
            "importance": selection.importance,
            "stability": selection.stability,
            "sign": np.where(coefficients < 0, -1, 1).astype(np.int8),
            "correlation": line @ z / np.linalg.norm(z, axis=0),
            "is_supported": ranks <= selection.n_supported,
            "is_in_panel": ranks <= selection.panel_size,
        }
    )
