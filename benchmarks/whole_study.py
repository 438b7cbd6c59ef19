"""The simulated study at the EpiVision paper's size, through `skin-epi` with default settings.

    uv run benchmarks/whole_study.py data/paper

It needs 30 GB of disk. Two further chips are added once the models are pinned: one to a training cohort,
which changes every EWAS, and one to a cohort that is only scored.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
from harness import median_seconds, print_ratio, skin_epi
from polars.testing import assert_frame_equal

from skin_epi_assets.simulation.reference_files import NAME
from skin_epi_assets.simulation.size import ARRAYS_PER_CHIP, PAPER, StudySize
from skin_epi_assets.simulation.study import simulate_study
from skin_epi_assets.study.folder import Study
from skin_epi_assets.study.warehouse import query_frame

# The numbers of sets, and their mean sizes, in GO BP, MF and CC, Reactome, KEGG and Hallmark.
COLLECTIONS = {
    "bp": (15_975, 91),
    "mf": (4_964, 50),
    "cc": (2_024, 190),
    "re": (1_654, 56),
    "ke": (186, 69),
    "ha": (50, 146),
}


def add_full_gene_sets(study: Study) -> None:
    genes, rng = (
        study.references.probe_genes(NAME)["entrez"].drop_nulls().unique().sort(),
        np.random.default_rng(0),
    )
    with TemporaryDirectory() as scratch:
        for name, (n_sets, mean) in COLLECTIONS.items():
            sizes = (rng.lognormal(-2, 2, n_sets) * mean).clip(1, len(genes) / 2).astype(int)
            members = (genes.gather(rng.choice(len(genes), size, replace=False)).cast(str) for size in sizes)
            file = Path(scratch, f"random_{name}.gmt")
            file.write_text(
                "".join(f"{name}{i}\t\t" + "\t".join(own) + "\n" for i, own in enumerate(members))
            )
            study.references.add("gene-sets", file, is_simulated=True)


def time_queries(study: Study) -> None:
    """A plain DuckDB client, beside polars on a Parquet file, which is the fastest kind to load."""
    connection = duckdb.connect(study.warehouse.link, read_only=True)
    with connection, TemporaryDirectory(dir=study.root.parent) as scratch:
        ask = partial(query_frame, connection)
        cpg, gene = ask(
            "select cpg, split_part(genes, ';', 1) from ewas_top_hits where genes is not null order by all"
        ).row(0)
        matrix, results, trait = (
            Path(scratch, f"{name}.parquet") for name in ("beta_matrix", "ewas_results", "one")
        )
        for file in (matrix, results):
            skin_epi(study.root, "export", str(file))
        of_trait = "trait = 'lines_score' and model = 'base'"
        ask(f"from ewas_results where {of_trait}").write_parquet(trait)

        def compare(
            name: str, query: str, file: Path, narrow: Callable[[pl.DataFrame], pl.DataFrame]
        ) -> tuple[pl.DataFrame, pl.DataFrame]:
            ours, theirs = partial(ask, query), lambda: narrow(pl.read_parquet(file))
            answers = ours(), theirs()
            print_ratio(name, median_seconds(ours, 3), "loading and filtering", median_seconds(theirs, 3), 10)
            return answers

        probes, row = compare(
            "One CpG", f"from betas where cpg = '{cpg}'", matrix, lambda rows: rows.filter(cpg=cpg)
        )
        means = dict(probes.filter(~pl.col("is_masked")).group_by("sample_id").agg(pl.mean("beta")).rows())
        assert all(abs(means[one.name] - one[0]) < 1e-6 for one in row.drop("cpg") if one[0] is not None)
        ours, theirs = compare(
            "One trait's top hits",
            f"from ewas_top_hits where {of_trait} and rank <= 100",
            trait,
            lambda rows: rows.filter(pl.col("fdr") < 0.1).bottom_k(100, by="p_value"),
        )
        assert set(ours["cpg"]) == set(theirs["cpg"])
        is_of_gene = pl.col("genes").str.contains(f"(^|;){gene}(;|$)")
        query = f"from ewas_results where list_contains(string_split(genes, ';'), '{gene}')"
        ours, theirs = compare("One gene across traits", query, results, lambda rows: rows.filter(is_of_gene))
        assert_frame_equal(ours, theirs, check_row_order=False)


def recovery(study: Study) -> None:
    """Shares of the truly related CpGs that the predictors support, among those that passed probe QC."""
    with study.warehouse.open() as connection:
        found = query_frame(
            connection,
            "select predictor as trait, cpg, true as is_found from predictor_cpgs where is_supported",
        )
        analysed = query_frame(connection, "select cpg from analysis_cpgs")
    truth = pl.read_csv(study.root / "truth" / "planted_cpgs.csv").join(analysed, on="cpg", how="semi")
    strong = truth.filter(pl.col("r").abs() >= pl.when(shape="linear").then(0.25).otherwise(0.4))
    shares = strong.join(found, on=["trait", "cpg"], how="left").group_by("kind", "shape")
    print(shares.agg(n=pl.len(), share=pl.col("is_found").is_not_null().mean()).sort(pl.all()))


def main(folder: Path, size: StudySize) -> None:
    simulate_study(folder, replace(size, samples=size.samples + 2 * ARRAYS_PER_CHIP))
    study = Study.open(folder)
    add_full_gene_sets(study)
    *_, training, scored = sorted(folder.glob("cohorts/*/*/"))
    held = {chip: chip.rename(folder / f".{chip.name}") for chip in (training, scored)}
    whole = skin_epi(folder, "run")
    n_arrays = len(list(folder.glob("cohorts/*/*/*_Grn.idat")))
    print(f"The whole study, of {n_arrays} arrays: {whole} (under 6 GB, and at least 80% busy)")
    whole.print_stages()
    print(f"report: {(study.reports / 'index.html').stat().st_size / 1e6:.1f} MB")
    recovery(study)
    skin_epi(folder, "models", "pin")
    skin_epi(folder, "run")

    def add_chip(chip: Path, cohort: Path, kind: str) -> None:
        held[chip].rename(cohort / chip.name)
        added = skin_epi(folder, "run")
        print(f"One more chip, {kind}: {added}: {added.seconds / whole.seconds:.1%} of the whole (under 10%)")
        added.print_stages()

    add_chip(training, training.parent, "in a training cohort")
    cohort = folder / "cohorts" / "scored"
    cohort.mkdir()
    (cohort / "cohort.toml").write_text(scored.with_name("cohort.toml").read_text() + 'role = "score"\n')
    add_chip(scored, cohort, "in a cohort that is only scored")
    time_queries(study)


if __name__ == "__main__":
    main(Path(sys.argv[1]), PAPER)
