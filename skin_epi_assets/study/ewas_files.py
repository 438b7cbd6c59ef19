"""One design's per-CpG results in the store. The `ewas_results` view derives what they leave out."""

import polars as pl

from skin_epi_assets.study.bulk_parquet import bulk_parquet
from skin_epi_assets.study.store import Encoded, Store


def write_results(store: Store, results: pl.DataFrame) -> str:
    """Leaving out t and the interval's ends saves a third of a study's largest files."""
    kept = results.drop("t", "ci_lower", "ci_upper").with_row_index("cpg_index").cast({"cpg_index": pl.Int64})
    # A few values recur in these, one for each number of masked samples.
    recurring = ["n", "df", "critical_t"]
    return store.put(
        Encoded("ewas_results", bulk_parquet(kept.rechunk().to_arrow(), use_dictionary=recurring))
    )
