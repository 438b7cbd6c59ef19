"""The EWAS of 19 traits beside limma run per trait, from stored betas to stored results, on all cores.

    uv run benchmarks/ewas.py [--cpgs 929772] [--samples 706] [--limma-traits 2]

Our time is that of the design and EWAS assets in `skin-epi run`. Neither side's start-up counts. limma gets
its fastest form: M-values made once, a trait on each core, lmFit in blocks that stay in cache, and eBayes on
the trait's coefficient alone. It fits the first traits on all CpGs, and that time is scaled to all traits by
their numbers of samples. Needs R with limma, best on OpenBLAS, 12 GB of memory and 10 GB of disk.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import CORES, print_ratio, run_r, skin_epi
from numpy.typing import NDArray

from skin_epi_assets.study.folder import Study
from skin_epi_assets.study.warehouse import query_frame

Betas = NDArray[np.float32]

MASKED_SHARE = 0.005
# limma refits each CpG that has a masked value, so it checks the effects of only a few.
MASKED_CHECKED_CPGS = 200
TRAITS = [f"trait_{number}" for number in range(19)]
FRACTIONS = [f"fraction_{number}" for number in range(7)]
COVARIATES = ["sex", "chip", *FRACTIONS]
# The traits fall into seven patterns of missingness.
MISSING_SHARES = [0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.3]
COMPARED = ["log_fc", "ci_lower", "ci_upper", "t", "p_value", "fdr"]
SETTINGS = f"""
traits = {TRAITS}
tissue = "skin"
ewas.models.base = {COVARIATES}
pleiotropy.conditional = false
report.enabled = false
"""

LIMMA = """
suppressMessages(library(limma))
arguments <- commandArgs(trailingOnly = TRUE)
samples <- read.csv("samples.csv")
n <- nrow(samples)
reading <- system.time({
  stored <- file("betas.bin", "rb")
  blocks <- list()
  while (length(betas <- readBin(stored, "numeric", 512 * n, size = 4))) {
    betas <- pmin(pmax(matrix(betas, ncol = n, byrow = TRUE), 0.001), 0.999)
    blocks[[length(blocks) + 1]] <- log2(betas / (1 - betas))
  }
  close(stored)
})
analyse <- function(trait) {
  has_trait <- !is.na(samples[[trait]])
  design <- model.matrix(reformulate(c(trait, arguments[2])), samples[has_trait, ])
  independent <- qr(design)
  design <- design[, independent$pivot[seq_len(independent$rank)]]
  fits <- lapply(blocks, function(m) lmFit(m[, has_trait], design)[, trait])
  fit <- fits[[1]]
  for (name in c("coefficients", "stdev.unscaled")) fit[[name]] <- do.call(rbind, lapply(fits, `[[`, name))
  for (name in c("sigma", "df.residual", "Amean")) fit[[name]] <- unlist(lapply(fits, `[[`, name))
  table <- topTable(eBayes(fit), number = Inf, sort.by = "none", confint = TRUE)
  columns <- table[c("logFC", "CI.L", "CI.R", "t", "P.Value", "adj.P.Val")]
  writeBin(unlist(columns, use.names = FALSE), paste0(trait, ".bin"))
}
fitting <- system.time(parallel::mclapply(arguments[-(1:2)], analyse, mc.cores = as.integer(arguments[1])))
cat(reading[["elapsed"]], fitting[["elapsed"]])
"""


def generate_samples(n: int, rng: np.random.Generator) -> pl.DataFrame:
    patterns = [rng.random(n) < share for share in MISSING_SHARES]
    traits = {
        trait: np.where(patterns[index % len(patterns)], np.nan, rng.normal(60, 15, n))
        for index, trait in enumerate(TRAITS)
    }
    columns = {
        "sample_id": [f"sample_{index:05}" for index in range(n)],
        "tissue": "skin",
        "sex": rng.choice(["female", "male"], n),
        "chip": [f"chip_{int(index / 7.6)}" for index in range(n)],
        **dict(zip(FRACTIONS, rng.dirichlet([2, 2, 12, 8, 1, 1, 1], n).T, strict=True)),
    }
    return pl.DataFrame(columns | traits, nan_to_null=True)


def generate_betas(samples: pl.DataFrame, n_cpgs: int, rng: np.random.Generator) -> Betas:
    """[samples, CpGs]"""
    means, spreads = rng.normal(0, 2.5, n_cpgs), rng.lognormal(-1, 0.4, n_cpgs)
    effects = rng.normal(0, 0.005, n_cpgs) * (rng.random(n_cpgs) < 0.05)
    betas = np.empty((samples.height, n_cpgs), np.float32)
    for row, value in zip(betas, samples[TRAITS[0]], strict=True):
        row[:] = 1 / (1 + np.exp2(-(means + spreads * rng.standard_normal(n_cpgs) + effects * (value - 60))))
    return betas


def run_ours(
    folder: Path, samples: pl.DataFrame, betas: Betas, traits: list[str]
) -> tuple[np.ndarray, float]:
    """Results [traits, COMPARED, CpGs], and the seconds for all traits."""
    study, cohort = Study.create(folder), folder / "cohorts" / "all"
    study.settings_file.write_text(SETTINGS)
    cohort.mkdir(parents=True)
    samples.write_csv(cohort / "samples.csv")
    cpgs = {"cpg": [f"cg{number:08}" for number in range(betas.shape[1])]}
    matrix = pl.DataFrame(cpgs | dict(zip(samples["sample_id"], betas, strict=True)))
    matrix.write_parquet(cohort / "betas.parquet", compression="uncompressed")
    skin_epi(folder, "run", "--only", "chips")
    run = skin_epi(folder, "run", "--only", "ewas")
    print(f"  all of `run --only ewas`, with pleiotropy and the warehouse: {run}")
    with study.warehouse.open() as connection:
        query = f"select {', '.join(COMPARED)} from ewas_results where trait = $trait order by cpg"
        results = [query_frame(connection, query, {"trait": trait}).to_numpy().T for trait in traits]
    shutil.rmtree(folder)
    return np.array(results), run.stages["ewas_designs"] + run.stages["ewas"]


def run_limma(
    folder: Path, samples: pl.DataFrame, betas: Betas, traits: list[str]
) -> tuple[np.ndarray, float]:
    """Results [traits, COMPARED, CpGs], and the seconds scaled up to all traits."""
    samples.write_csv(folder / "samples.csv")
    with (folder / "betas.bin").open("wb") as stored:
        for start in range(0, betas.shape[1], 4096):
            stored.write(betas[:, start : start + 4096].T.tobytes())
    reading, fitting = run_r(LIMMA, folder, CORES, "+".join(COVARIATES), *traits)
    (folder / "betas.bin").unlink()
    results = np.array([np.fromfile(folder / f"{trait}.bin").reshape(len(COMPARED), -1) for trait in traits])
    share = sum(samples[trait].count() for trait in traits) / sum(samples[trait].count() for trait in TRAITS)
    return results, reading + fitting / share


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cpgs", type=int, default=929_772)
    parser.add_argument("--samples", type=int, default=706)
    parser.add_argument("--limma-traits", type=int, default=CORES, help="a multiple of the cores, or 19")
    options = parser.parse_args()
    rng, traits = np.random.default_rng(0), TRAITS[: options.limma_traits]
    samples = generate_samples(options.samples, rng)
    betas = generate_betas(samples, options.cpgs, rng)
    print(f"EWAS of {len(TRAITS)} traits, on {options.cpgs:,} CpGs and {options.samples:,} samples")

    actual, complete = run_ours(folder / "study", samples, betas, traits)
    expected, limma = run_limma(folder, samples, betas, traits)
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-10)
    print(f"  t differs by at most {np.abs(actual - expected)[:, COMPARED.index('t')].max():.1e}")
    print_ratio("EWAS", complete, f"limma, scaled from {len(traits)} traits,", limma, 60)

    for row in betas:
        row[rng.random(len(row)) < MASKED_SHARE] = np.nan
    actual, masked = run_ours(folder / "study", samples, betas, traits)
    expected, _ = run_limma(folder, samples, betas[:, :MASKED_CHECKED_CPGS], traits)
    np.testing.assert_allclose(actual[:, 0, :MASKED_CHECKED_CPGS], expected[:, 0], rtol=1e-8, atol=1e-12)
    print(f"With {MASKED_SHARE:.1%} masked: {masked:.1f} s, {masked / complete:.2f} times that (at most 3)")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
