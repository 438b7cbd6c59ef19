"""Immutable files named by their content. A file is never replaced, so no open query can see one change."""

import errno
import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from skin_epi_assets.atomic import write_atomically
from skin_epi_assets.errors import SkinEpiError

_FULL_BYTES = 1_000_000


class Encoded:
    def __init__(self, kind: str, parquet: bytes | memoryview, values: Sequence[memoryview] = ()) -> None:
        """Given `values`, the file is named by those, and keeps its name when the writer's bytes change."""
        digest = hashlib.sha256()
        for part in values or [memoryview(parquet)]:
            digest.update(part)
        self.parquet = parquet
        self.name = f"{kind}/{digest.hexdigest()[:32]}.parquet"


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / "data" / name

    def put(self, file: Encoded) -> str:
        if not self.path(file.name).exists():
            write_atomically(self.path(file.name), file.parquet)
        return file.name

    def put_frame(self, kind: str, frame: pl.DataFrame) -> str:
        return self.put(Encoded(kind, parquet_bytes(frame)))

    def read(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.path(name), glob=False)

    def names(self) -> set[str]:
        kinds = (self.folder / "data").glob("*/")
        return {f"{kind.name}/{name}" for kind in kinds for name in os.listdir(kind)}  # noqa: PTH208

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder beside the data, where remote workers can reach it too."""
        (self.folder / "scratch").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder / "scratch", ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def prune(self, keep: Collection[str]) -> None:
        """Only the holder of the writer's lock may call this."""
        for name in self.names().difference(keep):
            self.path(name).unlink(missing_ok=True)
        self.clear_leftovers()

    def clear_leftovers(self) -> None:
        """Deletes what killed runs were writing. Only the holder of the writer's lock may call this."""
        shutil.rmtree(self.folder / "scratch", ignore_errors=True)
        for path in list(self.folder.rglob(".*.partial")):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)

    def require_space(self, failure: Exception) -> None:
        """Raises if a full disk explains the failure. NumPy, SQLite and DuckDB give no error number."""
        is_told = isinstance(failure, OSError) and failure.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_told or (self.folder.exists() and shutil.disk_usage(self.folder).free < _FULL_BYTES):
            raise SkinEpiError(
                f"The disk that holds {self.folder} is full. Make room and run again; finished work is kept."
            ) from failure


def parquet_bytes(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    # Chunk boundaries would otherwise reach the file, and equal tables would get different names.
    frame.rechunk().write_parquet(buffer, compression="lz4", row_group_size=131_072)
    return buffer.getvalue()
