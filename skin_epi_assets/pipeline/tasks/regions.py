"""The two passes of a search for regions: the CpGs whose betas it needs, and then the tests."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skin_epi_assets.ewas.design import Design, Floats, Indices
from skin_epi_assets.ewas.linear_models import m_values
from skin_epi_assets.ewas.options import RegionOptions
from skin_epi_assets.ewas.regions import Candidates, describe_regions, find_candidates, find_regions
from skin_epi_assets.pipeline.tasks.ewas import beta_clip
from skin_epi_assets.study.store import Store


def store_candidates(
    store: Store, results_file: str, places_path: Path, options: RegionOptions, path: Path
) -> tuple[dict[str, int], Indices]:
    """The candidates wait at `path`. Returns their counts, and the cpg_index of each of their CpGs."""
    columns = ["log_fc", "standard_error", "p_value", "delta_beta"]
    places = pl.read_parquet(places_path, glob=False)
    results = pl.read_parquet(store.path(results_file), columns=columns, glob=False)
    found = find_candidates(places.hstack(results[places["cpg_index"]]), options)
    found.cpgs.write_parquet(path)
    counts = {"n_placed": found.n_placed, "n_candidates": found.n_candidates, "n_tests": found.n_tests}
    return counts, found.cpgs["cpg_index"].to_numpy()


def search_candidates(
    store: Store,
    plan: dict[str, Any],
    counts: dict[str, int],
    path: Path,
    design: Design,
    matrix: Path,
    matrix_cpgs: Indices,
    cpgs_file: str,
    options: RegionOptions,
) -> pl.DataFrame:
    """`matrix` holds betas [matrix_cpgs, samples]."""
    cpgs, clip = pl.read_parquet(path, glob=False), beta_clip(plan["missing_values"] == "drop_cpg")

    def read(indices: Indices) -> Floats:
        return m_values(np.load(matrix, mmap_mode="r")[np.searchsorted(matrix_cpgs, indices)], clip=clip)

    regions = find_regions(Candidates(cpgs, **counts), design, read, options)
    annotation = store.read(cpgs_file).drop(cpgs.columns, strict=False)[cpgs["cpg_index"]]
    return describe_regions(regions, cpgs.hstack(annotation))
