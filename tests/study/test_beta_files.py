import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skin_epi_assets.methylation.pooling import shared_cpgs
from skin_epi_assets.study.beta_files import encode_layout, plan_blocks, write_betas
from skin_epi_assets.study.bulk_parquet import ROW_GROUP
from skin_epi_assets.study.store import Store
from skin_epi_assets.tables.methylation import ANALYSIS_PROBES


@pytest.mark.parametrize("layout_of_sample", [[0, 0], [0, 1, 0, 1], [1, 0, 0], [1, 0] + [1] * 33])
@pytest.mark.parametrize("max_values", [2**24, 9_000])
def test_blocks_equal_a_masked_mean_per_cpg(tmp_path, monkeypatch, layout_of_sample, max_values):
    monkeypatch.setattr("skin_epi_assets.study.beta_files.MAX_BLOCK_VALUES", max_values)
    rng, store = np.random.default_rng(0), Store(tmp_path)
    layouts = []
    for n_probes in (3 * ROW_GROUP + 11, ROW_GROUP + 500):
        # Drawn with replacement, so that CpGs have replicates, one of them across two row groups.
        numbers = np.sort(rng.integers(0, 2 * ROW_GROUP, n_probes))
        numbers[ROW_GROUP] = numbers[ROW_GROUP - 1]
        probes = pl.DataFrame({"cpg": [f"cg{n:08}" for n in numbers]}).with_row_index("probe_index")
        probes = probes.with_columns(
            probe_id=pl.format("{}_{}", "cpg", "probe_index"), is_kept=rng.random(n_probes) > 0.05
        )
        layouts.append(probes.with_columns(layout_file=pl.lit(store.put(encode_layout(probes)))))
    cpgs, kept = shared_cpgs(pl.concat(layouts[i] for i in set(layout_of_sample)), allows_any_loss=True)

    arrays, expected = [], []
    for probes in (layouts[i] for i in layout_of_sample):
        beta, is_masked = rng.random(probes.height), rng.random(probes.height) < 0.1
        arrays.append(
            {"beta_file": write_betas(store, beta, beta, is_masked), "layout_file": probes["layout_file"][0]}
        )
        means = (
            probes.with_columns(beta=beta).filter("is_kept", ~is_masked).group_by("cpg").agg(pl.mean("beta"))
        )
        expected.append(cpgs.join(means, on="cpg", how="left", maintain_order="left")["beta"].to_numpy())

    blocks = plan_blocks(store, pl.DataFrame(arrays), ANALYSIS_PROBES.conform(kept))
    assert len(blocks) > 1
    assert max(block.read().size for block in blocks) <= max_values
    assert_allclose(np.hstack([block.read() for block in blocks]), expected, atol=1e-6)


def test_an_array_is_named_by_its_values_and_not_by_the_writers_bytes(tmp_path, monkeypatch):
    store, beta, is_masked = Store(tmp_path), np.linspace(0, 1, 20), np.arange(20) == 3
    name = write_betas(store, beta, beta, is_masked)
    others = [(beta[::-1], beta, is_masked), (beta, beta / 2, is_masked), (beta, beta, ~is_masked)]
    assert len({name, *(write_betas(store, *other) for other in others)}) == 4

    monkeypatch.setattr("skin_epi_assets.study.bulk_parquet.ROW_GROUP", 7)
    assert write_betas(store, beta, beta, is_masked) == name
