"""Loading a GEO series matrix of GSE40279's size, beside pandas.read_csv on the same gzipped file.

    uv run benchmarks/series_matrix.py [--cpgs 485577] [--samples 656]

Each reader runs in a process of its own. pandas is told the types and where the table is, as its best.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_ratio
from isal import igzip

READERS = {
    "ours": (
        "from skin_epi_assets.readers.beta_matrix import read_beta_matrix",
        "betas = read_beta_matrix(path).betas",
    ),
    "pandas": (
        "import pandas as pd",
        "betas = pd.read_csv(path, sep='\\t', comment='!', index_col=0, dtype=types).to_numpy()",
    ),
}
SCRIPT = """
import resource, sys, time
from collections import defaultdict
from pathlib import Path
{0}
path, types, start = Path(sys.argv[1]), defaultdict(lambda: "float32", ID_REF=str), time.perf_counter()
{1}
seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(seconds, peak / 1e9, betas.sum(dtype="float64"))
"""


def write_matrix(path: Path, n_cpgs: int, n_samples: int) -> None:
    ids, rng = [f"GSM{number + 1}" for number in range(n_samples)], np.random.default_rng(0)
    names = "\t".join(f'"{name}"' for name in ids)
    with igzip.open(path, "wb", compresslevel=1) as file:
        file.write(
            f'!Sample_geo_accession\t{names}\n!series_matrix_table_begin\n"ID_REF"\t{names}\n'.encode()
        )
        for start in range(0, n_cpgs, 20_000):
            cpgs = pl.Series([f"cg{number:08}" for number in range(start, min(n_cpgs, start + 20_000))])
            rows = pl.DataFrame(rng.random((len(cpgs), n_samples))).insert_column(0, cpgs)
            text = rows.write_csv(
                separator="\t", include_header=False, float_precision=7, quote_style="non_numeric"
            )
            file.write(text.encode())
        file.write(b"!series_matrix_table_end\n")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--cpgs", type=int, default=485_577)
    parser.add_argument("--samples", type=int, default=656)
    arguments, seconds, totals = parser.parse_args(), {}, {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "GSE1_series_matrix.txt.gz")
        write_matrix(path, arguments.cpgs, arguments.samples)
        for name, code in READERS.items():
            printed = subprocess.check_output([sys.executable, "-c", SCRIPT.format(*code), path])
            seconds[name], peak, totals[name] = map(float, printed.split())
            print(f"{name}: {seconds[name]:.1f} s, {peak:.2f} GB at peak, sum {totals[name]:.1f}", flush=True)
    np.testing.assert_allclose(totals["ours"], totals["pandas"], rtol=1e-9)
    print_ratio("A series matrix", seconds["ours"], "pandas", seconds["pandas"], 2)


if __name__ == "__main__":
    main()
