"""The published warehouse, or part of it, in a file that stands alone."""

import difflib
import shutil
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from isal import igzip

from skin_epi_assets.errors import SkinEpiError
from skin_epi_assets.methylation.pooling import shared_cpgs
from skin_epi_assets.study.beta_files import plan_blocks
from skin_epi_assets.study.folder import Study
from skin_epi_assets.study.warehouse import connect, query_frame
from skin_epi_assets.study.warehouse_tables import VIEWS, create_views, describe, identifier
from skin_epi_assets.tables.methylation import BETAS

BETA_MATRIX = "beta_matrix"
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_BATCH_ROWS = 250_000
# What a spreadsheet would run as a formula. A signed number is harmless.
_FORMULA = r"^\s*([=@]|[+-].*[^\d.\s])"


def export_database(study: Study, destination: Path, *, has_betas: bool) -> None:
    """The current generation, with its two views turned into tables."""
    # The open connection keeps that generation's files from being pruned meanwhile.
    with study.warehouse.open() as source:
        ((database,),) = source.execute("select path from duckdb_databases() where not internal").fetchall()
        shutil.copyfile(database, destination)
        with connect(destination, read_only=False) as copy:
            for view in VIEWS:
                copy.execute(f"drop view {view.name}")
            create_views(copy, study.store.path(""), is_temporary=True)
            ((catalogue,),) = copy.execute("select current_database()").fetchall()
            for view in VIEWS:
                condition = "false" if view is BETAS and not has_betas else "true"
                copy.execute(
                    f"create table {identifier(catalogue)}.main.{view.name} "
                    f"as from temp.{view.name} where {condition}"
                )
                copy.execute(f"drop view temp.{view.name}")
                describe(copy, view, "table")
            copy.execute(
                "create table export as select ? as exported_at, ? as has_betas",
                [datetime.now(UTC).isoformat(timespec="seconds"), has_betas],
            )
    destination.chmod(0o444)


def export_table(study: Study, table: str, destination: Path, suffix: str) -> None:
    with study.warehouse.open() as connection:
        batches = (
            _beta_matrix(study, connection) if table == BETA_MATRIX else _rows(connection, table, suffix)
        )
        WRITERS[suffix](batches, destination)


def _rows(connection: duckdb.DuckDBPyConnection, table: str, suffix: str) -> Iterator[pl.DataFrame]:
    names = [name for (name,) in connection.execute("show tables").fetchall()]
    if table not in names:
        close = difflib.get_close_matches(table, [*names, BETA_MATRIX], n=1)
        hint = f"Did you mean {close[0]}?" if close else '`skin-epi sql "show tables"` lists them.'
        raise SkinEpiError(f"The warehouse has no table {table}. {hint}")
    if suffix == ".xlsx":
        _require_fit(connection.execute(f"select count(*) from {identifier(table)}").fetchall()[0][0], 0)
    reader = connection.sql(f"from {identifier(table)}").to_arrow_reader(_BATCH_ROWS)
    return map(pl.DataFrame, chain([reader.schema.empty_table()], reader))


def _beta_matrix(study: Study, connection: duckdb.DuckDBPyConnection) -> Iterator[pl.DataFrame]:
    """CpGs by included samples, as the analyses see them: failed probes dropped, masked, then averaged."""
    samples = query_frame(connection, "from samples where is_included order by sample_id")
    probes = query_frame(
        connection,
        "select layout_file, probe_index, cpg, is_kept from probe_qc where is_kept "
        "and layout_file in (select layout_file from samples where is_included) order by all",
    )
    if probes.is_empty():
        raise SkinEpiError("The warehouse has no included sample with betas; see `skin-epi status`.")
    cpgs, kept = shared_cpgs(probes, allows_any_loss=True)
    blocks = plan_blocks(study.store, samples, kept.sort("layout_file", "probe_index"))
    return (
        pl.DataFrame(
            [
                cpgs["cpg"][block.cpgs],
                *pl.DataFrame(block.read(), samples["sample_id"].to_list(), orient="col", nan_to_null=True),
            ]
        )
        for block in blocks
    )


def _write_csv(
    batches: Iterable[pl.DataFrame], destination: Path, separator: str = ",", *, is_gzipped: bool = False
) -> None:
    with igzip.open(destination, "wb") if is_gzipped else destination.open("wb") as file:
        for index, batch in enumerate(batches):
            if index == 0:
                header = pl.DataFrame([batch.columns], orient="row")
                file.write(
                    without_formulas(header).write_csv(include_header=False, separator=separator).encode()
                )
            file.write(without_formulas(batch).write_csv(include_header=False, separator=separator).encode())


def without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        column.zip_with(~column.str.contains(_FORMULA).fill_null(False), "'" + column)
        if column.dtype == pl.String
        else column
        for column in frame
    )


def _write_parquet(batches: Iterable[pl.DataFrame], destination: Path) -> None:
    tables = (batch.to_arrow() for batch in batches)
    first = next(tables)
    # Measured values seldom recur, and trying a dictionary on them takes most of the time.
    recurring = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(destination, first.schema, use_dictionary=recurring) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_xlsx(batches: Iterable[pl.DataFrame], destination: Path) -> None:
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd",
    }
    with xlsxwriter.Workbook(destination, options) as workbook:
        sheet, n_rows = workbook.add_worksheet(), 0
        # Even with that option, `write` takes {=...} for an array formula.
        sheet.add_write_handler(
            str, lambda sheet, row, column, text, *_: sheet.write_string(row, column, text)
        )
        sheet.freeze_panes(1, 0)
        for index, batch in enumerate(batches):
            _require_fit(n_rows + batch.height, batch.width)
            if index == 0:
                sheet.write_row(0, 0, batch.columns)
            for row in batch.iter_rows():
                n_rows += 1
                sheet.write_row(n_rows, 0, row)


def _require_fit(n_rows: int, n_columns: int) -> None:
    if n_rows > _SHEET_ROWS or n_columns > _SHEET_COLUMNS:
        raise SkinEpiError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns, and this table is larger. "
            "Export it as .csv or .parquet."
        )


WRITERS: dict[str, Callable[[Iterable[pl.DataFrame], Path], None]] = {
    ".csv": _write_csv,
    ".csv.gz": partial(_write_csv, is_gzipped=True),
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
}
