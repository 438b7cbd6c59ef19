"""From an asset's result, or its failure, to stored tables and a receipt."""

import hashlib
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any

import polars as pl

from skin_epi_assets.errors import CannotAnalyse, SkinEpiError
from skin_epi_assets.pipeline.planner import State
from skin_epi_assets.pipeline.step import Result, Step
from skin_epi_assets.pipeline.worker_process import UnfitWorker
from skin_epi_assets.study.hashing import hash_of
from skin_epi_assets.study.inputs import FileHashes
from skin_epi_assets.study.problems import problem_table
from skin_epi_assets.study.receipts import Receipt, Slice
from skin_epi_assets.tables.declaration import Table
from skin_epi_assets.tables.samples import INPUT_PROBLEMS

PACKAGE_VERSION = version("skin-epi-assets")


class StructuralFault(Exception):
    def __init__(self, faults: pl.DataFrame) -> None:
        table, column, check, value = faults.row(0)
        super().__init__(
            f"{table}.{column} fails its check {check} at {value} ({faults.height} faults in all)"
        )
        self.faults = faults


@dataclass(frozen=True)
class Recorder:
    step: Step
    tables: tuple[Table, ...]
    sliced_by: str | None
    run_id: str
    # A worker that dies takes all work in hand with it, so only a partition that ran alone is to blame.
    blames_dead_worker: bool = False

    @cached_property
    def _hashes(self) -> FileHashes:
        return self.step.study.file_hashes()

    def record(self, state: State, compute: Callable[[], Result]) -> tuple[Receipt, Exception | None]:
        error = None
        try:
            outcome = self._store(state, compute())
        except CannotAnalyse as reason:
            outcome = {"status": "skipped", "reason": str(reason)}
        except UnfitWorker:
            raise
        except CancelledError as failure:
            raise SkinEpiError("The Dask scheduler was lost, or it cancelled the work.") from failure
        except Exception as failure:
            # Not this partition's fault. Recording it would publish a study without it.
            self.step.study.store.require_space(failure)
            if isinstance(failure, BrokenExecutor) and not self.blames_dead_worker:
                raise
            error = failure
            outcome = {"status": "failed", "reason": self._describe(failure)}

        files = self.step.files(state.partition)
        if self._hashes.of(files) != files:
            raise InputsMoved(f"The input files of {state.label} changed while they were being read.")
        assert state.recipe is not None
        receipt = Receipt(
            asset=state.asset,
            partition=state.partition,
            recipe=state.recipe,
            package_version=PACKAGE_VERSION,
            finished_at=datetime.now(UTC).isoformat(timespec="seconds"),
            run_id=self.run_id,
            output_hash=outcome.pop("output_hash", None) or hash_of(outcome),
            **outcome,
        )
        self.step.study.receipts.save(receipt)
        return receipt, error

    def _describe(self, failure: Exception) -> str:
        if isinstance(failure, BrokenExecutor):
            return "its worker process died twice; if memory ran out, lower compute.workers"
        message = (
            str(failure) if isinstance(failure, SkinEpiError) else f"{type(failure).__name__}: {failure}"
        )
        return message.replace(f"{self.step.study.root}/", "")

    def _store(self, state: State, result: Result) -> dict[str, Any]:
        from skin_epi_assets.tables.validation import structural_faults

        given = result.tables | {INPUT_PROBLEMS: problem_table(self.step.study.root, result.problems)}
        if undeclared := [
            table.name for table, frame in given.items() if table not in self.tables and frame.height
        ]:
            raise LookupError(f"{state.asset} does not declare {undeclared}")
        frames = {
            table: table.conform(given[table])
            for table in self.tables
            if table in given and given[table].height
        }
        for table, frame in frames.items():
            if (faults := structural_faults(table, frame)).height:
                raise StructuralFault(faults)

        stored = {
            table.name: self.step.study.store.put_frame(table.name, frame) for table, frame in frames.items()
        }
        owned = [
            frame[column.name]
            for table, frame in frames.items()
            for column in table.columns
            if column.owns_file
        ]
        # Nothing is computed from the problems, so a reworded one must not make anything stale.
        frames.pop(INPUT_PROBLEMS, None)
        return {
            "status": "fresh",
            "tables": stored,
            "row_counts": {table.name: frame.height for table, frame in frames.items()},
            "owned_files": sorted({name for column in owned for name in column.drop_nulls()}),
            "output_hash": hash_of([stored[table.name] for table in frames]),
            "slices": self._slices(list(frames.values()), result) if self.sliced_by else {},
        }

    def _slices(self, frames: list[pl.DataFrame], result: Result) -> dict[str, Slice]:
        digests: dict[str, list[str]] = {}
        for frame in frames:
            for (partition,), rows in frame.partition_by(str(self.sliced_by), as_dict=True).items():
                digests.setdefault(str(partition), []).append(
                    hashlib.sha256(rows.write_csv().encode()).hexdigest()
                )
        hashes = self.step.files()
        return {
            partition: Slice(
                hash=hash_of(parts),
                files={name: hashes[name] for name in result.slice_files.get(partition, [])},
            )
            for partition, parts in digests.items()
        }


class InputsMoved(SkinEpiError):
    """The result may mix two versions of a file, so it gets no receipt and is computed again."""
