"""A PDF page that prints any script, shaped and in its own direction."""

import unicodedata
from pathlib import Path

from fontTools import unicodedata as scripts  # type: ignore[import-untyped]
from fpdf import FPDF
from fpdf.enums import WrapMode

from uqcxr.paths import ASSETS

FONTS = ASSETS / "fonts"
_EAST_ASIAN = FONTS / "wqy-microhei.ttc"

Colour = tuple[int, int, int]
INK: Colour = (20, 24, 30)
MUTED: Colour = (100, 108, 118)


class Page(FPDF):
    """One A4 sheet, in millimetres. Text never runs onto a second."""

    def __init__(self) -> None:
        super().__init__(format="A4")
        self.set_auto_page_break(False)
        self.c_margin = 0
        self.add_font("sans", "", FONTS / "NotoSans-Regular.ttf")
        self.add_font("sans", "B", FONTS / "NotoSans-Bold.ttf")
        self.set_text_shaping(True)
        self._extra_fonts: list[str] = []
        # Otherwise "{nb}" in a note would become the number of pages.
        self.alias_nb_pages(None)  # type: ignore[arg-type]
        self.add_page()

    def put(
        self,
        text: str,
        x: float,
        y: float,
        width: float,
        *,
        size: float = 9,
        lines: int = 1,
        bold: bool = False,
        colour: Colour = INK,
        align: str = "L",
    ) -> float:
        """Write at most so many lines, with an ellipsis if cut, and return where they end."""
        self.set_font("sans", "B" if bold else "", size)
        self.set_text_color(colour)
        leading = size * 0.48
        # No line holds more characters than this, and shaping the rest would be wasted.
        text = " ".join(text.split())[: int(lines * width * 8 / size) + 1]
        text = "".join(map(self._printable, text))
        wrapped = self._wrap(text, width)
        if len(wrapped) > lines:
            last = self._wrap(" ".join(wrapped[lines - 1 :]), width - size * 0.3, anywhere=True)[0]
            wrapped[lines - 1 :] = [f"{last}…"]
        for line in wrapped:
            self.set_xy(x, y)
            self.cell(width, leading, line, align=align)
            y += leading
        return y

    def _wrap(self, text: str, width: float, *, anywhere: bool = False) -> list[str]:
        mode = WrapMode.CHAR if anywhere else WrapMode.WORD
        # Lines are cut in the order of reading, and only then laid out in their direction.
        self.set_text_shaping(False)
        lines = self.multi_cell(width, 1, text, dry_run=True, output="LINES", wrapmode=mode)
        self.set_text_shaping(True)
        return list(lines)  # type: ignore[arg-type]

    def _printable(self, character: str) -> str:
        """Load the font that has the character. One that no font has is shown by its number."""
        if unicodedata.category(character) in ("Cc", "Cs"):
            return ""
        if not self._has_glyph(character):
            script = scripts.script_name(scripts.script(character))
            own = FONTS / f"NotoSans{script}-Regular.ttf"
            self._load(own if own.exists() else _EAST_ASIAN)
        return character if self._has_glyph(character) else f"[U+{ord(character):04X}]"

    def _has_glyph(self, character: str) -> bool:
        return any(ord(character) in getattr(font, "cmap", ()) for font in self.fonts.values())

    def _load(self, file: Path) -> None:
        if (name := file.stem.lower()) not in self._extra_fonts:
            self.add_font(name, "", file)
            self._extra_fonts.append(name)
            self.set_fallback_fonts(self._extra_fonts, exact_match=False)
