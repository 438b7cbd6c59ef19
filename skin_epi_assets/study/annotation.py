"""Annotation for stored layouts, including matrices whose array nobody declared."""

from collections.abc import Callable, Iterable

import polars as pl

from skin_epi_assets.methylation.probe_ids import cpg_of
from skin_epi_assets.references.library import ReferenceLibrary
from skin_epi_assets.tables.methylation import ANNOTATION

_COLUMNS = {column.name: column.dtype for column in ANNOTATION}


def likeliest_array(
    cpgs: pl.Series, arrays: Iterable[str], table_of: Callable[[str], pl.DataFrame]
) -> str | None:
    """The array whose table lists most of these CpGs; of equals, the smallest."""
    scores = []
    for array in arrays:
        listed = table_of(array).select(cpg_of(pl.col("probe_id"))).to_series()
        scores.append((-int(cpgs.is_in(listed.implode()).sum()), len(listed), array))
    fewest_missed, _, best = min(scores, default=(0, 0, None))
    return best if fewest_missed else None


def annotate(library: ReferenceLibrary, array: str | None, probes: pl.DataFrame) -> pl.DataFrame:
    """Adds the annotation columns and `is_unmapped` to rows that have a `cpg`. No row is lost."""
    if array not in library.manifest_arrays():
        # A CpG lies where it lies on any array, so another array's table is better than none.
        array = likeliest_array(probes["cpg"], library.manifest_arrays(), library.annotation)
    if array is None:
        blanks = _COLUMNS | {"is_unmapped": pl.Boolean}
        return probes.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in blanks.items())
    table = library.annotation(array)
    # Replicate probes of a CpG can differ, so the probe's own row is better where the ids allow it.
    joined = _joined(probes, table, "probe_id") if "probe_id" in probes.columns else None
    if joined is None or joined["is_listed"].has_nulls():
        joined = _joined(probes, table, "cpg")
    return joined.drop("is_listed").with_columns(is_unmapped=pl.col("chromosome").is_null())


def _joined(probes: pl.DataFrame, table: pl.DataFrame, key: str) -> pl.DataFrame:
    if table[key].n_unique() < table.height:
        table = table.sort(pl.col("chromosome").is_null(), maintain_order=True).unique(key, keep="first")
    return probes.join(
        table.select(key, *_COLUMNS, is_listed=True), on=key, how="left", maintain_order="left"
    )
