"""missMethyl's test for 19 traits and every collection, beside R's BiasedUrn, on one core.

    SKIN_EPI_TEST_DATA=... uv run benchmarks/enrichment.py [--r-traits 19] [--null-lists 20]

Each trait is a random 200 to 40,626 CpGs from a real list.
Our time runs from tables in memory to p-values and FDR: indexing the maps and sets, counting,
smoothing, odds and tails, in user plus system CPU. R is handed the counts and odds, and its time is the user
CPU of the two BiasedUrn calls that gsameth makes for each set. Needs Rscript with BiasedUrn.

It then counts the sets that each test finds in lists of random CpGs, where all are false.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_ratio, run_r, test_data
from threadpoolctl import threadpool_limits

from skin_epi_assets.ewas.enrichment import enrich_sets, missmethyl_test
from skin_epi_assets.ewas.enrichment_options import EnrichmentOptions
from skin_epi_assets.ewas.gene_counts import Flags, Floats, GeneCounts, GeneMap, GeneSets
from skin_epi_assets.ewas.wallenius import wallenius_tail
from skin_epi_assets.readers.gmt import read_gmt

N_TRAITS = 19
TESTS = ("plain", "missmethyl", "calibrated")

BIASED_URN = """
library(BiasedUrn)
tests <- read.csv("tests.csv")
hits <- tests$weighted_count; inside <- tests$n_genes; outside <- tests$universe - inside
draws <- tests$draws; odds <- tests$missmethyl_odds
p <- numeric(nrow(tests))
seconds <- system.time(for (i in seq_along(p)) {
  p[i] <- pWNCHypergeo(hits[i], inside[i], outside[i], draws[i], odds[i], lower.tail = FALSE) +
    dWNCHypergeo(hits[i], inside[i], outside[i], draws[i], odds[i])
})
writeBin(p, "p.bin")
cat(seconds[["user.self"]])
"""

# Each CpG-to-gene map, with the collections that have its kind of ids.
References = list[tuple[pl.DataFrame, dict[str, pl.DataFrame]]]


def read_references(data: Path) -> References:
    entrez = pl.read_parquet(data / "annotation/cpg_entrez_450k.parquet").rename({"entrez": "gene"})
    symbols = pl.read_parquet(data / "annotation/manifest_450k.parquet")
    symbols = symbols.select("cpg", pl.col("gene").str.split(";")).explode("gene")
    return [
        (pairs, {path.name: read_gmt(path) for path in sorted(data.glob(f"genesets/*.{ids}.gmt.gz"))})
        for ids, pairs in (("entrez", entrez), ("symbols", symbols))
    ]


def run_ours(
    test: Callable[[GeneCounts, GeneSets], pl.DataFrame],
    cpgs: pl.Series,
    traits: list[Flags],
    references: References,
) -> tuple[pl.DataFrame, float]:
    start = time.process_time()
    is_tested, tables = np.ones(len(cpgs), bool), []
    for pairs, collections in references:
        gene_map = GeneMap(cpgs, pairs)
        indexed = [GeneSets(members, gene_map.genes) for members in collections.values()]
        for trait, is_significant in enumerate(traits):
            counts = gene_map.count(is_tested, is_significant)
            tables.append(
                pl.concat(test(counts, sets) for sets in indexed).with_columns(
                    trait=trait, universe=counts.is_tested.sum(), draws=counts.is_significant.sum()
                )
            )
    return pl.concat(tables), time.process_time() - start


def run_biased_urn(tests: pl.DataFrame) -> tuple[Floats, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tests.drop("gene_set").write_csv(folder / "tests.csv")
        (seconds,) = run_r(BIASED_URN, folder)
        return np.fromfile(folder / "p.bin"), seconds


def compare(cpgs: pl.Series, traits: list[Flags], references: References, r_traits: int) -> None:
    wallenius_tail(1, 2, 10, 3, 1.5)  # Loads or compiles the kernel.
    tests, seconds = run_ours(missmethyl_test, cpgs, traits, references)
    chosen = np.linspace(0, N_TRAITS - 1, r_traits).round().astype(int).tolist()
    compared = tests.filter(pl.col("trait").is_in(chosen))
    expected, r_seconds = run_biased_urn(compared)
    r_seconds *= tests.height / compared.height
    errors = np.abs(compared["missmethyl_p"].to_numpy() - expected)
    work = f"{tests.height:,} tests in {sum(len(collections) for _, collections in references)} collections"
    print_ratio(work, seconds, f"BiasedUrn, from {r_traits} of {N_TRAITS} traits,", r_seconds, 10)
    print(f"  p differs by at most {errors.max():.1e}")
    _, seconds = run_ours(partial(enrich_sets, options=EnrichmentOptions()), cpgs, traits, references)
    print(f"With the calibrated and plain tests too, as a study runs them: {seconds:.2f} s.")
    np.testing.assert_allclose(compared["missmethyl_p"], expected, rtol=0, atol=1e-5)


def count_false_sets(cpgs: pl.Series, references: References, n_lists: int, rng: np.random.Generator) -> None:
    pairs, collections = references[0]
    gene_map = GeneMap(cpgs, pairs)
    sets = GeneSets(collections["go_bp.entrez.gmt.gz"], gene_map.genes)
    print(f"GO BP sets at an FDR under 0.05 in {n_lists} random lists: the mean (and lists with any)")
    for size in (2_000, 10_000, 40_000, 150_000):
        found = []
        for _ in range(n_lists):
            counts = gene_map.count(np.ones(len(cpgs), bool), rng.permutation(len(cpgs)) < size)
            table = enrich_sets(counts, sets, EnrichmentOptions())
            found.append([(table[f"{test}_fdr"] < 0.05).sum() for test in TESTS])
        cells = zip(TESTS, np.mean(found, axis=0), np.count_nonzero(found, axis=0), strict=True)
        print(f"{size:>7,} CpGs: " + ", ".join(f"{test} {mean:.1f} ({n})" for test, mean, n in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--r-traits", type=int, default=N_TRAITS, choices=range(1, N_TRAITS + 1), metavar="N")
    parser.add_argument("--null-lists", type=int, default=20)
    options = parser.parse_args()

    data, rng = test_data() / "methylation", np.random.default_rng(0)
    cpgs, real = (
        pl.read_csv(data / f"golden/gsa_{name}.txt.gz", has_header=False).to_series()
        for name in ("all_cpgs", "sig_large")
    )
    rows = cpgs.is_in(real.implode()).arg_true().to_numpy()
    traits = [
        np.isin(np.arange(len(cpgs)), rng.choice(rows, round(size), replace=False))
        for size in np.geomspace(200, len(rows), N_TRAITS)
    ]
    references = read_references(data)
    compare(cpgs, traits, references, options.r_traits)
    if options.null_lists:
        count_false_sets(cpgs, references, options.null_lists, rng)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
