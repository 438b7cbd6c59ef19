"""Drawing a figure into its files, unless they already show its data."""

import hashlib
import io
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import matplotlib as mpl
import polars as pl
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from skin_epi_assets.atomic import write_atomically
from skin_epi_assets.report import style
from skin_epi_assets.report.catalogue import plots
from skin_epi_assets.report.fonts import font_families
from skin_epi_assets.report.names import file_stem
from skin_epi_assets.report.version import report_version
from skin_epi_assets.study.hashing import hash_of
from skin_epi_assets.study.warehouse import Warehouse, query_frame

SCREEN_DPI, PRINT_DPI = 150, 400


@dataclass(frozen=True)
class Wanted:
    plot: str
    about: Mapping[str, Any] = field(default_factory=dict)
    # The columns of `about` that tell it from the plot's other figures.
    names: tuple[str, ...] = ()

    @property
    def stem(self) -> str:
        return file_stem(self.plot, *self.names)


@dataclass(frozen=True)
class Drawn:
    """`stamp` is None where there was nothing to draw."""

    wanted: Wanted
    stamp: str | None = None
    failure: str | None = None


def wanted_figures(connection: duckdb.DuckDBPyConnection) -> list[Wanted]:
    wanted = []
    for name, plot in plots().items():
        used = " ".join(plot.queries.values())
        for about in query_frame(connection, plot.each).to_dicts() if plot.each else [{}]:
            wanted.append(
                Wanted(name, about, tuple(str(about[key]) for key in about if key in _named_in(used)))
            )
    return wanted


def draw_figures(
    warehouse: Warehouse, folder: Path, figures: list[Wanted], known: Mapping[str, str], is_simulated: bool
) -> list[Drawn]:
    """`known` has the stamps of the files in `folder`. One figure's failure costs only that figure."""
    drawn = []
    with warehouse.open() as connection:
        for wanted in figures:
            try:
                drawn.append(
                    Drawn(wanted, _draw(connection, folder, wanted, known.get(wanted.stem), is_simulated))
                )
            except OSError:
                raise
            except Exception as error:
                drawn.append(Drawn(wanted, failure=f"{type(error).__name__}: {error}"))
    return drawn


def _draw(
    connection: duckdb.DuckDBPyConnection, folder: Path, wanted: Wanted, known: str | None, is_simulated: bool
) -> str | None:
    plot = plots()[wanted.plot]

    def ask(query: str) -> pl.DataFrame:
        return query_frame(connection, query, {name: wanted.about[name] for name in _named_in(query)})

    frames = {} if plot.stamp else {name: ask(query) for name, query in plot.queries.items()}
    stamped = [ask(plot.stamp)] if plot.stamp else frames.values()
    digests = [hashlib.sha256(frame.write_csv().encode()).hexdigest() for frame in stamped]
    stamp = hash_of([report_version(), is_simulated, digests])
    if stamp == known and all((folder / f"{wanted.stem}.{kind}").exists() for kind in ("png", "pdf")):
        return stamp
    frames = frames or {name: ask(query) for name, query in plot.queries.items()}
    if next(iter(frames.values())).is_empty():
        return None
    with mpl.rc_context(style.STYLE | {"font.family": font_families()}), warnings.catch_warnings():
        # Such a letter is drawn as a box, and the page shows the name in full.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(layout="constrained", dpi=SCREEN_DPI)
        plot.draw(figure, **frames)
        if is_simulated:
            figure.suptitle("SIMULATED DATA", x=0.995, ha="right", color=style.RED, fontsize=7, weight="bold")
        # Laid out once for both files, which grow if a label would still stick out.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        box = Bbox.union([figure.bbox_inches, figure.get_tightbbox()])
        for kind, dpi, metadata in (("png", SCREEN_DPI, {}), ("pdf", PRINT_DPI, {"CreationDate": None})):
            content = io.BytesIO()
            figure.savefig(content, format=kind, dpi=dpi, metadata=metadata, bbox_inches=box)
            write_atomically(folder / f"{wanted.stem}.{kind}", content.getvalue())
    return stamp


def _named_in(query: str) -> set[str]:
    return set(re.findall(r"\$(\w+)", query))
