"""Reading, detection p and ssNoob of one EPICv2-sized IDAT pair, against mepylome.

    SKIN_EPI_TEST_DATA=... uv run --python 3.12 --group bench benchmarks/chips.py

Both run in this process, in turns, on the same uncompressed files, with their manifests loaded.
"""

import gzip
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import print_ratio, test_data
from mepylome_peer import import_mepylome, write_illumina_csv

from skin_epi_assets.methylation.manifest import Manifest
from skin_epi_assets.methylation.probe_ids import cpg_of
from skin_epi_assets.methylation.process import ArrayProcessor, MaskRule, ProcessedArray
from skin_epi_assets.readers.idat import read_idat_pair

SAMPLE = "999000000001_R01C01"
REPEATS = 15
TARGET = 3
TOLERANCE = 1e-6


def load_manifest(arrays: Path) -> Manifest:
    probes = pl.read_parquet(arrays / "idat/epicv2_simulated/manifest_INVENTED_ADDRESSES.parquet")
    probes = probes.with_columns(cpg=cpg_of(pl.col("probe_id")), chromosome="chr_hg38")
    controls = pl.read_csv(arrays / "manifests/epicv1_controls.csv")
    return Manifest("EPICv2", probes.sort("cpg", "probe_id"), controls, is_simulated=True)


def seconds(run: Callable[[], object]) -> tuple[float, float]:
    """CPU and wall time."""
    cpu, wall = time.process_time(), time.perf_counter()
    run()
    return time.process_time() - cpu, time.perf_counter() - wall


def check_agreement(manifest: Manifest, ours: ProcessedArray, betas: Any, p: Any, totals: np.ndarray) -> None:
    """mepylome's frames, and its raw M + U, against ours."""
    ids = manifest.assay_probes["probe_id"].to_list()
    beta_gap = np.abs(betas.iloc[:, 0].loc[ids].to_numpy() - ours.beta).max()
    # mepylome adds M and U in 16 bits for detection, so a brighter probe wraps round.
    fits = totals[betas.index.get_indexer(ids)] < 2**16
    p_gap = np.abs(p.iloc[:, 0].loc[ids].to_numpy() - ours.detection_p)[fits].max()
    print(f"largest difference over {len(ids):,} probes: beta {beta_gap:.1e}, detection p {p_gap:.1e}")
    print(f"({(~fits).sum():,} probes with M + U beyond 16 bits are left out of the detection comparison)")
    if not (beta_gap < TOLERANCE and p_gap < TOLERANCE):
        sys.exit("The answers differ.")


def compare(arrays: Path, scratch: Path) -> None:
    mepylome = import_mepylome(scratch)
    green, red = (scratch / f"{SAMPLE}_{colour}.idat" for colour in ("Grn", "Red"))
    for path in (green, red):
        path.write_bytes(gzip.decompress((arrays / f"idat/epicv2_simulated/{path.name}.gz").read_bytes()))
    manifest = load_manifest(arrays)
    write_illumina_csv(manifest, scratch / "manifest.csv")
    their_manifest = mepylome.Manifest(raw_path=scratch / "manifest.csv", download_proc=False)
    processor = ArrayProcessor(manifest)

    def ours() -> ProcessedArray:
        return processor.process(read_idat_pair(green, red), MaskRule())

    def their_data(prep: str) -> Any:
        return mepylome.MethylData(mepylome.RawData(scratch / SAMPLE, manifest=their_manifest), prep=prep)

    def theirs() -> tuple[Any, Any]:
        data = their_data("noob")
        return data.betas, data.detection_p()

    runs = {"skin-epi": ours, f"mepylome {version('mepylome')}": theirs}
    first = {name: seconds(run)[0] for name, run in runs.items()}
    rounds = [{name: seconds(run) for name, run in runs.items()} for _ in range(REPEATS)]
    raw = their_data("raw")
    check_agreement(manifest, ours(), *theirs(), (raw.methylated + raw.unmethylated)[0])

    print(f"\n{'seconds per array':<20}{'CPU':>8}{'wall':>8}{'first array, CPU':>20}")
    cpu = {name: statistics.median(each[name][0] for each in rounds) for name in runs}
    for name in runs:
        wall = statistics.median(each[name][1] for each in rounds)
        print(f"{name:<20}{cpu[name]:>8.3f}{wall:>8.3f}{first[name]:>20.3f}")
    our_cpu, their_cpu = cpu.values()
    print_ratio("One array, by median CPU time", our_cpu, "mepylome", their_cpu, TARGET)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        compare(test_data() / "arrays", Path(name))
