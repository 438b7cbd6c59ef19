"""Ten times the samples: 7,440 arrays against 744, both of 100,000 CpGs, through `skin-epi run`.

    uv run benchmarks/scaling.py [--predictors 4]

It needs 30 GB of disk. `--only ewas` takes the IDATs through QC, cell fractions and all the EWAS's tables to
the warehouse and the report. Then the larger study trains its predictors. Each worker trains one at a time,
so four of the 22 show the peak in less time.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import skin_epi

from skin_epi_assets.phenotypes.traits import HAUT_TRAITS
from skin_epi_assets.simulation.size import PAPER
from skin_epi_assets.simulation.study import simulate_study


def main(folder: Path, n_predictors: int) -> None:
    runs = []
    for samples in (744, 7_440):
        study = folder / str(samples)
        simulate_study(study, replace(PAPER, samples=samples, cpgs=100_000, addresses=0))
        runs.append(skin_epi(study, "run", "--only", "ewas"))
        print(f"{samples:,} arrays, to the EWAS: {runs[-1]}")
        runs[-1].print_stages()
    small, large = runs
    for name, ratio, limit in (
        ("time", large.seconds / small.seconds, 12),
        ("time until the EWAS is stored", large.stored_after["ewas"] / small.stored_after["ewas"], 12),
        ("memory", large.peak_gb / small.peak_gb, 2),
        ("memory until the EWAS is stored", large.peak_gb_until("ewas") / small.peak_gb_until("ewas"), 2),
    ):
        print(f"{name}: {ratio:.2f} times (at most {limit})", flush=True)

    traits = [*HAUT_TRAITS, "age"][:n_predictors]
    (study / "study.toml").write_text(f"traits = {traits}\n")
    trained = skin_epi(study, "run", "--only", "predictors")
    print(f"7,440 arrays, {len(traits)} predictors: {trained} (at most 12 GB)")
    trained.print_stages()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--predictors", type=int, default=4)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().predictors)
