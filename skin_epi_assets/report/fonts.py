"""The figures' typeface.

matplotlib parses a whole font to embed it in each PDF, which for DejaVu Sans is a third of a figure's time.
So it gets a copy with only the common characters, and falls back on the full font for any others.
"""

import io
from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib as mpl
from fontTools import subset
from matplotlib import font_manager

from skin_epi_assets.atomic import write_atomically

_FULL, _COMMON = "DejaVu Sans", "Common DejaVu Sans"
_CHARACTERS = [*range(0x20, 0x7F), *range(0xA0, 0x100), *map(ord, "\N{MINUS SIGN}\N{EN DASH}≤≥…")]


@cache
def font_families() -> list[str]:
    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        path = Path(mpl.get_cachedir(), f"skin-epi-{mpl.__version__}-{name}")
        if not path.exists():
            write_atomically(path, _common_characters(Path(mpl.get_data_path(), "fonts", "ttf", name)))
        entry = font_manager.ttfFontProperty(font_manager.get_font(path))
        font_manager.fontManager.ttflist.append(replace(entry, name=_COMMON))
    return [_COMMON, _FULL]


def _common_characters(path: Path) -> bytes:
    options = subset.Options(layout_features=["kern"], glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    font, subsetter, content = subset.load_font(path, options), subset.Subsetter(options), io.BytesIO()
    subsetter.populate(unicodes=_CHARACTERS)
    subsetter.subset(font)
    subset.save_font(font, content, options)
    return content.getvalue()
