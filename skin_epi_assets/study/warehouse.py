"""The published warehouse: one DuckDB file per generation, behind a link that is replaced in one step.

Nothing ever writes to a published file, so an open SQL client neither blocks a run nor sees half of one.
"""

import fcntl
import json
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skin_epi_assets.atomic import write_atomically
from skin_epi_assets.errors import SkinEpiError

if TYPE_CHECKING:
    import duckdb
    import polars as pl

DATABASE = "warehouse.duckdb"
_CONTENTS = "contents.json"
# The one before the current is kept for a client that has followed the link but not yet opened the file.
_KEPT_GENERATIONS = 2


def connect(database: Path, *, read_only: bool) -> "duckdb.DuckDBPyConnection":
    import duckdb

    # Drivers for R and DBeaver lag behind, and cannot open the newest storage format.
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "storage_compatibility_version": "v1.2.0",
    }
    return duckdb.connect(database, read_only=read_only, config=config)


def query_frame(
    connection: "duckdb.DuckDBPyConnection", query: str, parameters: dict[str, Any] | None = None
) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(connection.sql(query, params=parameters or None).to_arrow_table())


@dataclass(frozen=True)
class Warehouse:
    root: Path

    @property
    def link(self) -> Path:
        return self.root / DATABASE

    @property
    def _folder(self) -> Path:
        return self.root / "store" / "warehouse"

    def fingerprint(self) -> str | None:
        # A copy of the study may have turned the link into a file.
        is_linked = self.link.is_symlink() and self.link.exists()
        return self._contents(self.link.resolve().parent).get("fingerprint") if is_linked else None

    def open(self) -> "duckdb.DuckDBPyConnection":
        """A read-only connection to the current generation, also in a study that has moved since."""
        if not self.link.exists():
            raise SkinEpiError(f"{self.root} has no warehouse yet. Run `skin-epi run` first.")
        database = self.link.resolve()
        connection = connect(database, read_only=True)
        # Store files never change, and parsing their footers is most of a small query's time.
        connection.execute("set parquet_metadata_cache = true")
        if self._contents(database.parent).get("root") != str(self.root):
            from skin_epi_assets.study.warehouse_tables import create_views

            create_views(connection, self.root / "store" / "data", is_temporary=True)
        return connection

    def start_draft(self) -> Path:
        """Always at one path, so that dbt can reuse its parse."""
        draft = self._folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        return draft / DATABASE

    def publish(self, draft: Path, fingerprint: str, files: Iterable[str]) -> None:
        """`files` are those in the store that its views read."""
        contents = {"fingerprint": fingerprint, "root": str(self.root), "files": sorted(files)}
        write_atomically(draft.with_name(_CONTENTS), json.dumps(contents).encode())
        draft.chmod(0o444)
        generation = draft.parent.rename(self._folder / str(time.time_ns()))
        # Beside the link, as the store may be on another disk.
        link = self.root / f".{DATABASE}.partial"
        link.unlink(missing_ok=True)
        link.symlink_to((generation / DATABASE).relative_to(self.root))
        link.replace(self.link)

    def prune(self, *, keeps_history: bool = True) -> set[str]:
        """Deletes old generations that no client has open, and returns the store files that the rest read."""
        current = self.link.resolve().parent
        generations = sorted(self._folder.glob("[0-9]*"))
        files: set[str] = set()
        shutil.rmtree(self._folder / "draft", ignore_errors=True)
        for generation in generations:
            is_wanted = generation in generations[-_KEPT_GENERATIONS:] or _is_open(generation / DATABASE)
            if generation.resolve() == current or (keeps_history and is_wanted):
                files.update(self._contents(generation).get("files", []))
            else:
                shutil.rmtree(generation)
        return files

    def _contents(self, generation: Path) -> dict[str, Any]:
        file = generation / _CONTENTS
        return json.loads(file.read_bytes()) if file.exists() else {}


def _is_open(database: Path) -> bool:
    """DuckDB holds a shared lock on a file for as long as it has it open."""
    try:
        database.chmod(0o644)
        with database.open("r+b") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            finally:
                database.chmod(0o444)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False
