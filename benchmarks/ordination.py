"""Bray-Curtis, PCoA and envfit with 999 shuffles on the AAML cohort, beside vegan. Both get one core.

    SKIN_EPI_TEST_DATA=... uv run benchmarks/ordination.py

Both are handed only the species that occur. Needs R with vegan.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import median_seconds, print_ratio, run_r, test_data
from threadpoolctl import threadpool_limits

from skin_epi_assets.microbiome.description import bray_curtis, envfit, pcoa

REPEATS = 5
VEGAN = f"""
suppressMessages(library(vegan))
shares <- as.matrix(read.csv("shares.csv"))
measurements <- read.csv("measurements.csv")
seconds <- replicate({REPEATS}, system.time({{
  axes <<- cmdscale(vegdist(shares, "bray"), k = 2)
  fit <<- envfit(axes, measurements, permutations = 999)
}})[["elapsed"]])
cat(format(c(median(seconds), fit$vectors$r, axes), digits = 15))
"""


def main(scratch: Path) -> None:
    folder = test_data() / "microbiome" / "cohort"
    shares = pl.read_csv(folder / "species_relabund.csv", infer_schema_length=None)
    shares = shares.filter(pl.sum_horizontal(pl.exclude("sample_id")) > 0)
    samples = pl.read_csv(folder / "samples.csv", infer_schema_length=None)
    numbers = (
        shares.select("sample_id")
        .join(samples, on="sample_id", maintain_order="left")
        .select(pl.selectors.numeric())
    )
    measurements = {column.name: column.to_numpy() for column in numbers if not column.has_nulls()}
    abundance = shares.drop("sample_id").to_numpy()
    abundance = np.ascontiguousarray(abundance[:, abundance.any(axis=0)])
    pl.DataFrame(abundance).write_csv(scratch / "shares.csv")
    pl.DataFrame(measurements).write_csv(scratch / "measurements.csv")

    def ours() -> tuple[np.ndarray, pl.DataFrame]:
        points = pcoa(bray_curtis(abundance), 2)[0]
        return points, envfit(points, measurements, np.random.default_rng(0))

    (points, fit), (theirs, *answers) = ours(), run_r(VEGAN, scratch)
    r2, their_points = answers[: len(measurements)], np.reshape(answers[len(measurements) :], (2, -1)).T
    np.testing.assert_allclose(fit["r2"], r2, atol=1e-9)
    # An axis may point either way.
    np.testing.assert_allclose(points * np.sign(points[0] * their_points[0]), their_points, atol=1e-9)
    work = f"Ordination of {len(abundance)} samples, {abundance.shape[1]} species and {len(r2)} measurements"
    print_ratio(work, median_seconds(ours, REPEATS), "vegan", theirs, 2)


if __name__ == "__main__":
    with threadpool_limits(1), TemporaryDirectory() as name:
        main(Path(name))
