"""Stored arrays' betas at a given list of CpGs, whatever their layouts."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from skin_epi_assets.study.beta_files import read_cpgs
from skin_epi_assets.study.store import Store


def betas_at(
    store: Store, arrays: pl.DataFrame, cpgs: pl.Series, dropped_probes: Sequence[str] = ()
) -> Iterator[tuple[pl.Series, np.ndarray]]:
    """Batches of distinct beta files and their betas [files, cpgs]. No CpG may be listed twice.

    Values are masked first and then averaged over replicate probes. A CpG left with none is NaN.
    """
    columns = cpgs.to_frame("cpg").with_row_index("column")
    for (layout_file,), members in (
        arrays.unique("beta_file").sort("beta_file").group_by("layout_file", maintain_order=True)
    ):
        probes = (
            store.read(layout_file)
            .filter(~pl.col("probe_id").is_in(list(dropped_probes)))
            .join(columns, on="cpg", maintain_order="left")
        )
        starts = probes["cpg"].is_first_distinct().arg_true().to_numpy()
        paths = [store.path(name) for name in members["beta_file"]]
        for files, means in read_cpgs(paths, probes["probe_index"].to_numpy(), starts):
            betas = np.full((len(means), len(cpgs)), np.nan, np.float32)
            betas[:, probes["column"].to_numpy()[starts]] = means
            yield members["beta_file"][files], betas
