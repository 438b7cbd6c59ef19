"""Ten times the samples: 7,440 arrays against 744, both of 100,000 CpGs, through `skin-epi run`.

    uv run benchmarks/scaling.py FOLDER

It needs 30 GB of disk. `--only ewas` takes the IDATs through QC, cell fractions and all the EWAS's tables to the
warehouse and the report. Then the larger study trains its 22 predictors. All settings are the defaults.
"""

import sys
from dataclasses import replace
from pathlib import Path

from harness import skin_epi

from skin_epi_assets.simulation.size import PAPER
from skin_epi_assets.simulation.study import simulate_study


def main(folder: Path) -> None:
    runs = []
    for samples in (744, 7_440):
        study = folder / str(samples)
        simulate_study(study, replace(PAPER, samples=samples, cpgs=100_000, addresses=0))
        runs.append(skin_epi(study, "run", "--only", "ewas"))
        print(f"{samples:,} arrays, to the EWAS: {runs[-1]}")
        runs[-1].print_stages()
    small, large = runs
    chips_and_ewas = large.stored_after["ewas"] / small.stored_after["ewas"]
    print(
        f"time: {large.seconds / small.seconds:.1f} times; until the EWAS is stored, {chips_and_ewas:.1f} (at most 12)"
    )
    print(f"memory: {large.peak_gb / small.peak_gb:.2f} times (at most 2)", flush=True)
    print(f"7,440 arrays, predictors: {skin_epi(study, 'run', '--only', 'predictors')} (at most 12 GB)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
