"""A PDF that prints any script, shaped and in its own direction."""

import logging
import unicodedata
from pathlib import Path

from fontTools import unicodedata as scripts  # type: ignore[import-untyped]
from fpdf import FPDF

from uqcxr.paths import ASSETS

FONTS = ASSETS / "fonts"
_EAST_ASIAN = FONTS / "wqy-microhei.ttc"

# Subsetting warns of each font table that it has no use for.
logging.getLogger("fontTools.subset").setLevel(logging.ERROR)


def font_file_for(text: str) -> Path:
    """Return one font for a short label, by the first letter that the usual one lacks."""
    usual = ("Latn", "Grek", "Cyrl", "Zyyy", "Zinh")
    other = next((each for each in text if scripts.script(each) not in usual), None)
    return _font_file(other) if other else FONTS / "NotoSans-Regular.ttf"


def _font_file(character: str) -> Path:
    own = FONTS / f"NotoSans{scripts.script_name(scripts.script(character))}-Regular.ttf"
    return own if own.exists() else _EAST_ASIAN


class AnyScriptPdf(FPDF):
    """A4, in millimetres, in the font "sans". Pass all text through `printable`."""

    def __init__(self) -> None:
        super().__init__(format="A4")
        self.add_font("sans", "", FONTS / "NotoSans-Regular.ttf")
        self.add_font("sans", "B", FONTS / "NotoSans-Bold.ttf")
        self.set_text_shaping(True)
        self._extra_fonts: list[str] = []
        # Otherwise "{nb}" in a note would become the number of pages.
        self.alias_nb_pages(None)  # type: ignore[arg-type]

    def printable(self, text: str) -> str:
        """Load the fonts that the text needs. A character that none has is shown by its number."""
        lines = (" ".join(line.split()) for line in text.splitlines())
        return "\n".join("".join(map(self._character, line)) for line in lines)

    def _character(self, character: str) -> str:
        if unicodedata.category(character) in ("Cc", "Cs"):
            return ""
        if not self._has_glyph(character):
            file = _font_file(character)
            if (name := file.stem.lower()) not in self._extra_fonts:
                self.add_font(name, "", file)
                self._extra_fonts.append(name)
                self.set_fallback_fonts(self._extra_fonts, exact_match=False)
        return character if self._has_glyph(character) else f"[U+{ord(character):04X}]"

    def _has_glyph(self, character: str) -> bool:
        return any(ord(character) in getattr(font, "cmap", ()) for font in self.fonts.values())
