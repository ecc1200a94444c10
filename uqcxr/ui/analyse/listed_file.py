"""One file on the Analyse page, and the limit on what all browsers' files may hold in memory."""

import secrets
import threading
import time
from copy import copy
from dataclasses import replace
from functools import cache
from weakref import WeakSet

from uqcxr.errors import FilmError
from uqcxr.examples import offline_example
from uqcxr.imaging.film import Film, FilmDetails
from uqcxr.imaging.inputs import Input
from uqcxr.imaging.limits import MEGABYTE
from uqcxr.inference.analyzer import Analyzer
from uqcxr.results import Analysis
from uqcxr.ui.payloads import thumbnail

# Past these, what was used longest ago is released. Pixels can be decoded again from the file.
PIXELS_BUDGET = 150 * MEGABYTE
FILES_BUDGET = 600 * MEGABYTE
RELEASED = "The server let this file go to save memory. Drop it here again to see it."

_everyones: WeakSet["ListedFile"] = WeakSet()
_lock = threading.Lock()
_preparing = threading.Lock()


class ListedFile:
    """Its result stays as long as it does. Its file and pixels may be released."""

    def __init__(self, source: Input, analyzer: Analyzer, *, is_example: bool = False) -> None:
        self.id = secrets.token_hex(6)
        self.name = source.name
        self.is_example = is_example
        """The built-in one. All browsers share its file and pixels, which are never released."""
        self.forced = False
        self.analysis: Analysis | None = None
        """Without its film; None until it has been analysed."""
        self.ready = threading.Event()
        self.details = FilmDetails()
        self.thumbnail: str | None = None
        self.case_id: int | None = None
        self.data: bytes | None = None
        self._film: Film | None = None
        self._source: Input | None = source
        self._analyzer = analyzer
        self._used = 0.0

    @property
    def version(self) -> str:
        """Changes when its result does."""
        return f"{self.id}-forced" if self.forced else self.id

    def analyse(self) -> Analysis:
        """Read the file, keep the result, and return it with its film."""
        source, self._source = self._source, None
        try:
            self.data = data = source.read() if source else self.data
            if data is None:
                raise FilmError(RELEASED)
            analysis = self._analyzer.analyze(data, name=self.name, force=self.forced)
        except Exception as error:  # One file must not leave the others waiting for ever.
            known = isinstance(error, FilmError)
            reason = str(error) if known else f"The analysis failed ({type(error).__name__})."
            bundle = self._analyzer.bundle.id
            analysis = Analysis(file=self.name, status="error", reason=reason, bundle=bundle)
        if film := analysis.film:
            self.details, self.thumbnail = film.details, thumbnail(film)
        self._film = film
        self.analysis = _with_film(analysis, None)
        self._use()
        self.ready.set()
        return analysis

    def opened(self) -> Analysis | None:
        """Return the result with its film, which is decoded again if need be and if it can be."""
        analysis, film = self.analysis, self._film
        self._use()
        if analysis and film is None and self.thumbnail and self.data is not None:
            return self.analyse()
        return analysis and _with_film(analysis, film)

    def _use(self) -> None:
        if self.is_example:
            return
        with _lock:
            self._used = time.monotonic()
            _everyones.add(self)
            pixels = files = 0
            for file in sorted(_everyones, key=lambda each: -each._used):
                pixels += file._film.pixels.nbytes if file._film else 0
                files += len(file.data or b"")
                if file is not self and pixels > PIXELS_BUDGET:
                    file._film = None
                if file is not self and files > FILES_BUDGET:
                    file.data = None


def example_file(analyzer: Analyzer) -> ListedFile:
    """Return a browser's own copy of the built-in example, which is analysed once for all."""
    with _preparing:
        return copy(_example(analyzer))


@cache
def _example(analyzer: Analyzer) -> ListedFile:
    example = offline_example()
    source = replace(Input.from_path(example.path), name=example.name)
    file = ListedFile(source, analyzer, is_example=True)
    file.analyse()
    return file


def _with_film(analysis: Analysis, film: Film | None) -> Analysis:
    # Heatmaps keep what they work out, which is many times their own size: hand out fresh ones.
    heatmaps = analysis.heatmaps and replace(analysis.heatmaps)
    return analysis.model_copy(update={"film": film, "heatmaps": heatmaps})
