"""The two passes of an EWAS: all designs over one block of CpGs, then all CpGs of one design."""

from pathlib import Path

import numpy as np
import polars as pl

from skin_epi_assets.ewas.linear_models import BlockModels
from skin_epi_assets.ewas.moderation import Moderated, moderate
from skin_epi_assets.ewas.summary import delta_beta, summarise
from skin_epi_assets.study.beta_files import BetaBlock
from skin_epi_assets.study.ewas_files import write_results
from skin_epi_assets.study.store import Store


def beta_clip(drops_incomplete: bool) -> float | None:
    return None if drops_incomplete else 0.001


def fit_block(block: BetaBlock, models: BlockModels, drops_incomplete: bool, scratch: Path) -> Path:
    """The fits wait on disk, so that memory is bounded by a block however many traits there are."""
    fits = models.fit_betas(block.read(), clip=beta_clip(drops_incomplete), drop_incomplete=drops_incomplete)
    path = scratch / f"{block.cpgs.start}.npy"
    np.save(path, fits)
    return path


def moderate_blocks(blocks: list[Path], design: int) -> Moderated:
    return moderate(np.concatenate([np.load(path, mmap_mode="r")[design] for path in blocks], axis=1))


def moderate_design(
    store: Store, blocks: list[Path], design: int, trait: str, cpgs_file: str
) -> dict[str, object]:
    """Stores the design's results, and returns its columns of `ewas_summary`."""
    moderated = moderate_blocks(blocks, design)
    results = moderated.table.with_columns(delta_beta=delta_beta(pl.col("log_fc"), pl.col("mean_m")))
    return summarise(results, store.read(cpgs_file)["cpg"], trait) | {
        "inflation": moderated.inflation,
        "df_prior": moderated.df_prior,
        "s2_prior": moderated.s2_prior,
        "results_file": write_results(store, results),
    }
