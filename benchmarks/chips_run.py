"""IDATs to stored betas and QC through `skin-epi run`, beside mepylome's read, noob and detection p alone.

    uv run --python 3.12 --group bench benchmarks/chips_run.py [--samples 96 744]

Each side is a fresh command that uses all cores. mepylome gets a process for each, its manifest prepared
beforehand, and stores nothing. Ours also hashes the IDATs, checks identities, probes and controls, and stores
everything. `run --only chips` then goes on to publish the warehouse and the report, which is timed apart.
"""

import argparse
import multiprocessing
import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness import CORES, print_ratio, skin_epi
from mepylome_peer import import_mepylome, write_illumina_csv


@cache
def their_manifest(scratch: Path) -> Any:
    return import_mepylome(scratch).Manifest(raw_path=scratch / "manifest.csv", download_proc=False)


def their_array(scratch: Path, green: Path) -> tuple[Any, Any]:
    mepylome = import_mepylome(scratch)
    raw = mepylome.RawData(str(green).removesuffix("_Grn.idat"), manifest=their_manifest(scratch))
    data = mepylome.MethylData(raw, prep="noob")
    return data.betas, data.detection_p()


def process_and_drop(scratch: Path, green: Path) -> None:
    their_array(scratch, green)


def time_mepylome(scratch: Path, greens: list[Path]) -> float:
    start = time.perf_counter()
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(process_and_drop, scratch), greens, chunksize=4))
    return time.perf_counter() - start


def compare(scratch: Path, n_samples: int) -> None:
    # Imported here, or mepylome's processes would pay for them too.
    from numpy.testing import assert_allclose

    from skin_epi_assets.simulation.reference_files import NAME
    from skin_epi_assets.simulation.size import PAPER
    from skin_epi_assets.simulation.study import simulate_study
    from skin_epi_assets.study.folder import Study
    from skin_epi_assets.study.warehouse import query_frame

    simulate_study(scratch / "study", replace(PAPER, samples=n_samples))
    study = Study.open(scratch / "study")
    greens = sorted(study.root.glob("cohorts/**/*_Grn.idat"))
    if not (scratch / "manifest.csv").exists():
        write_illumina_csv(study.references.manifest(NAME), scratch / "manifest.csv")
    expected = their_array(scratch, greens[0])[0].iloc[:, 0]

    theirs, ours = time_mepylome(scratch, greens), skin_epi(study.root, "run", "--only", "chips")
    with study.warehouse.open() as connection:
        stored = query_frame(
            connection,
            "select probe_id, beta from betas join samples using (sample_id) "
            "where chip = $chip and position = $at",
            dict(zip(("chip", "at"), greens[0].name.split("_"), strict=False)),
        )
    assert stored.height >= PAPER.cpgs
    assert_allclose(stored["beta"], expected.loc[stored["probe_id"].to_list()], atol=1e-6)
    print_ratio(
        f"{n_samples} arrays to stored betas and QC", ours.stored_after["probe_qc"], "mepylome", theirs, 2
    )
    print(f"  with the warehouse and the report: {ours}, {theirs / ours.seconds:.1f} times as fast")
    ours.print_stages()
    shutil.rmtree(study.root)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, nargs="+", default=[96, 744])
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder:
        for size in parser.parse_args().samples:
            compare(Path(folder), size)
