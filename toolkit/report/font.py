"""NanumGothic, so that Hangul shows on a machine with no Korean font."""

import io
from base64 import b64encode
from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont


def font_file() -> Path:
    # Located rather than imported: the import rewrites matplotlib's settings and needs distutils.
    package = distribution("koreanize-matplotlib")
    return Path(str(package.locate_file("koreanize_matplotlib/fonts/NanumGothic.ttf")))


@lru_cache(maxsize=1)
def embedded_font(characters: frozenset[str]) -> str:
    """A data URL of the font, cut down to these characters."""
    options = subset.Options(hinting=False, layout_features=[])
    options.drop_tables += ["TSI0", "TSI1", "TSI2", "TSI3", "TSI5"]  # or it warns about each
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(characters))
    packed = io.BytesIO()
    with TTFont(font_file(), recalcTimestamp=False) as font:
        subsetter.subset(font)
        font.flavor = "woff"
        font.save(packed)
    return f"data:font/woff;base64,{b64encode(packed.getvalue()).decode()}"
