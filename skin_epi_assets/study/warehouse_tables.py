"""The declared tables and the two big views, as SQL."""

from collections.abc import Iterable
from pathlib import Path

import duckdb
import polars as pl

from skin_epi_assets.errors import SkinEpiError
from skin_epi_assets.tables.declaration import Table
from skin_epi_assets.tables.ewas import EWAS_RESULTS, EWAS_STATISTICS
from skin_epi_assets.tables.methylation import ANNOTATION, BETAS

VIEWS = (BETAS, EWAS_RESULTS)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def create_table(connection: duckdb.DuckDBPyConnection, table: Table, frame: pl.DataFrame) -> None:
    connection.from_arrow(frame.to_arrow()).create(table.name)
    describe(connection, table, "table")


def describe(connection: duckdb.DuckDBPyConnection, table: Table, kind: str) -> None:
    comments = [f"comment on {kind} {table.name} is {literal(table.grain)}"] + [
        f"comment on column {table.name}.{identifier(column.name)} is {literal(column.description)}"
        for column in table.columns
    ]
    connection.execute(";".join(comments))


def viewed_files(connection: duckdb.DuckDBPyConnection) -> list[str]:
    query = "select unnest([beta_file, layout_file]) from samples union select results_file from ewas_summary"
    return [name for (name,) in connection.execute(query).fetchall() if name]


def create_views(connection: duckdb.DuckDBPyConnection, data: Path, *, is_temporary: bool = False) -> None:
    """Each view lists its files, so that it shows one generation whatever else is in the store."""
    for view, selects in ((BETAS, _betas(connection, data)), (EWAS_RESULTS, _ewas_results(connection, data))):
        blanks = ", ".join(
            f"null::{_SQL_TYPES[column.dtype]} as {identifier(column.name)}" for column in view.columns
        )
        query = " union all ".join(selects) or f"select {blanks} where false"
        try:
            connection.execute(f"create {'temporary' if is_temporary else ''} view {view.name} as {query}")
        except duckdb.BinderException as error:
            raise SkinEpiError(
                f"The files behind {view.name} were written by another version. Run `skin-epi run` first."
            ) from error
        describe(connection, view, "view")


_SQL_TYPES = {pl.String: "varchar", pl.Int64: "bigint", pl.Float64: "double", pl.Boolean: "boolean"}


def _parquet(data: Path, names: Iterable[str]) -> str:
    files = ", ".join(literal(data / name) for name in names)
    return f"read_parquet([{files}], hive_partitioning = false)"


def _betas(connection: duckdb.DuckDBPyConnection, data: Path) -> list[str]:
    layouts = connection.execute(
        "select layout_file, list(distinct beta_file order by beta_file) from samples "
        "where beta_file is not null group by all order by all"
    ).fetchall()
    return [
        f"""
        select samples.sample_id, probes.probe_id, probes.cpg,
            nullif(arrays.beta, 'nan')::double as beta,
            nullif(arrays.detection_p, 'nan')::double as detection_p,
            arrays.is_masked
        from {_parquet(data, files)} as arrays
        join {_parquet(data, [layout])} as probes using (probe_index)
        join (
            select sample_id, {literal(f"{data}/")} || beta_file as path from samples
            where layout_file = {literal(layout)}
        ) as samples on samples.path = arrays.filename
        """
        for layout, files in layouts
    ]


def _ewas_results(connection: duckdb.DuckDBPyConnection, data: Path) -> list[str]:
    designs = connection.execute(
        "select model, trait, results_file from ewas_summary where results_file is not null order by all"
    ).fetchall()
    # With the names as constants, a filter on model or trait opens only that design's file.
    results = " union all ".join(
        f"select {literal(model)} as model, {literal(trait)} as trait, * from {_parquet(data, [file])}"
        for model, trait, file in designs
    )
    columns = ", ".join(identifier(column.name) for column in (*EWAS_STATISTICS, *ANNOTATION))
    # The annotation is an asset of its own, and results must show whether or not it is current.
    is_annotated = connection.execute("select 1 from cpgs limit 1").fetchall()
    cpgs = "cpgs" if is_annotated else "(from analysis_cpgs left join cpgs using (cpg_index, cpg))"
    select = f"""
        select model, trait, cpg, {columns} from (
            select *, if(df is null, null, log_fc / standard_error) as t,
                log_fc - critical_t * standard_error as ci_lower,
                log_fc + critical_t * standard_error as ci_upper
            from ({results})
        ) as results join {cpgs} using (cpg_index)
    """
    return [select] if designs else []
