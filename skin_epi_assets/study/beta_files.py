"""Betas in the store: one file per array, whose rows follow a shared list of probes, its layout.

The files hold no ids and the betas are not compressed, so reading a block of CpGs is little more than a copy.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from skin_epi_assets.methylation.replicates import average_replicates
from skin_epi_assets.study.bulk_parquet import ROW_GROUP, bulk_parquet
from skin_epi_assets.study.store import Encoded, Store, parquet_bytes

# 67 MB. Beyond 1,024 samples a row group is cut into several blocks, so that memory stops growing.
MAX_BLOCK_VALUES = 2**24
_FILES_PER_READ = 32
_SCHEMA = pa.schema(
    pa.field(name, dtype, nullable=False)
    for name, dtype in [
        ("probe_index", pa.int32()),
        ("beta", pa.float32()),
        ("detection_p", pa.float32()),
        ("is_masked", pa.bool_()),
    ]
)


def encode_layout(probes: pl.DataFrame) -> Encoded:
    """`probes` must be sorted by CpG, which keeps replicates adjacent and every layout in one order."""
    indexed = probes.select(pl.int_range(pl.len(), dtype=pl.Int32).alias("probe_index"), "probe_id", "cpg")
    return Encoded("layouts", parquet_bytes(indexed))


def write_betas(store: Store, beta: NDArray, detection_p: NDArray, is_masked: NDArray[np.bool_]) -> str:
    beta, detection_p = (np.ascontiguousarray(values, np.float32) for values in (beta, detection_p))
    table = pa.table([np.arange(len(beta), dtype=np.int32), beta, detection_p, is_masked], schema=_SCHEMA)
    # Most detection p-values are 0 in single precision, so compressing them nearly halves the file.
    parquet = bulk_parquet(table, compression={"detection_p": "lz4"})
    # A model knows its training arrays by these names, which must outlast an upgrade of pyarrow.
    return store.put(Encoded("betas", parquet, [beta.data, detection_p.data, np.packbits(is_masked).data]))


def read_detection_p(path: Path) -> NDArray[np.float32]:
    with pq.ParquetFile(path) as file:
        return file.read(["detection_p"], use_threads=False).column(0).to_numpy()


def read_probes(paths: Sequence[Path], rows: NDArray[np.integer]) -> NDArray[np.float32]:
    """Betas [files, rows] of arrays that share a layout, with NaN where masked."""
    groups, group_of_row = np.unique(rows // ROW_GROUP, return_inverse=True)
    places = group_of_row * ROW_GROUP + rows % ROW_GROUP
    wanted = groups.tolist()
    betas = np.empty((len(paths), len(rows)), np.float32)
    nan = pa.scalar(np.nan, pa.float32())
    for index, path in enumerate(paths if len(rows) else ()):
        with pq.ParquetFile(str(path), metadata=_footer(path), pre_buffer=False) as file:
            read = file.read_row_groups(wanted, ["beta", "is_masked"], use_threads=False)
        values = pc.if_else(read.column(1), nan, read.column(0)).to_numpy()
        values.take(places, out=betas[index], mode="clip")
    return betas


def read_cpgs(
    paths: Sequence[Path], rows: NDArray[np.integer], cpg_starts: NDArray[np.integer]
) -> Iterator[tuple[slice, NDArray[np.floating]]]:
    """A few files at a time, which stay in cache: their betas, masked and then averaged over replicates."""
    for first in range(0, len(paths), _FILES_PER_READ):
        files = slice(first, first + _FILES_PER_READ)
        yield files, average_replicates(read_probes(paths[files], rows), cpg_starts)


@lru_cache(maxsize=8192)
def _footer(path: Path) -> pq.FileMetaData:
    # Parsing a footer costs more than reading a block, and a stored file never changes.
    return pq.read_metadata(path)


@dataclass(frozen=True)
class _LayoutPart:
    samples: NDArray[np.integer]
    paths: list[Path]
    rows: NDArray[np.integer]
    cpg_starts: NDArray[np.integer]


@dataclass(frozen=True)
class BetaBlock:
    """A run of analysed CpGs across samples. Small enough to send to a worker, which reads it."""

    cpgs: slice
    n_samples: int
    parts: list[_LayoutPart]

    def read(self) -> NDArray[np.float32]:
        """Betas [samples, CpGs]."""
        betas = np.empty((self.n_samples, self.cpgs.stop - self.cpgs.start), np.float32)
        for part in self.parts:
            for files, means in read_cpgs(part.paths, part.rows, part.cpg_starts):
                betas[part.samples[files]] = means
        return betas


def plan_blocks(store: Store, arrays: pl.DataFrame, probes: pl.DataFrame) -> list[BetaBlock]:
    """Blocks whose samples are the rows of `arrays`, and whose CpGs are those of `analysis_probes`."""
    layouts = []
    for (layout,), members in arrays.with_row_index("sample").group_by("layout_file", maintain_order=True):
        own = probes.filter(pl.col("layout_file") == layout)
        paths = [store.path(name) for name in members["beta_file"]]
        layouts.append(
            (members["sample"].to_numpy(), paths, own["probe_index"].to_numpy(), own["cpg_index"].to_numpy())
        )

    # Cut where the first layout's row groups end, so that each is read once.
    _, _, rows, cpgs = layouts[0]
    group_starts = np.unique(rows // ROW_GROUP, return_index=True)[1]
    ends = np.unique([*cpgs[group_starts], cpgs[-1] + 1]).tolist()
    width, bounds = max(1, MAX_BLOCK_VALUES // arrays.height), ends[:1]
    for start, stop in pairwise(ends):
        n_cuts = math.ceil((stop - start) / width)
        bounds += [start + (stop - start) * cut // n_cuts for cut in range(1, n_cuts + 1)]
    blocks = []
    for start, stop in pairwise(bounds):
        parts = []
        for samples, paths, rows, cpgs in layouts:
            edges = np.searchsorted(cpgs, np.arange(start, stop + 1))
            parts.append(_LayoutPart(samples, paths, rows[edges[0] : edges[-1]], edges[:-1] - edges[0]))
        blocks.append(BetaBlock(slice(start, stop), arrays.height, parts))
    return blocks
