"""A dataset decoded and prepared once, kept on disk so that memory does not grow with it."""

import hashlib
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.datasets.folders import Dataset
from uqcxr.errors import FilmError
from uqcxr.findings import FINDINGS
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import Prepared, Preprocessing, prepare
from uqcxr.inference.ensemble import overlapped
from uqcxr.inference.scoring import unreadable_films
from uqcxr.paths import remove_unfinished, replacing


@dataclass(frozen=True)
class PreparedFilms:
    """Rows in the order of `table`."""

    table: pd.DataFrame
    squares: NDArray[np.uint8]
    """(film, size, size), mapped from disk."""
    sides: NDArray[np.int32]
    """The pixels on each film's shorter side."""
    boxes: NDArray[np.float32]
    """(film, finding, 4): left, top, right, bottom in fractions of the square, or NaN."""

    def rows(self, split: str) -> NDArray[np.intp]:
        return np.flatnonzero(self.table["split"] == split)

    @property
    def coarse(self) -> NDArray[np.bool_]:
        """Whether each film had fewer pixels than the square."""
        return np.asarray(self.sides < self.squares.shape[1])

    @property
    def labels(self) -> NDArray[np.float32]:
        return self.table[list(FINDINGS)].to_numpy(np.float32)


def prepare_dataset(
    dataset: Dataset, settings: Preprocessing, folder: Path, progress: Progress
) -> PreparedFilms:
    """Prepare every film, or reuse what `folder` holds for these files and settings."""
    paths = list(dataset.films["path"])
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    key = hashlib.sha256(repr((settings.model_dump_json(), stamps)).encode()).hexdigest()[:16]
    file = folder / f"{key}.npy"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            remove_unfinished(folder, file.name)
            _write_records(paths, settings, file, progress)
    records = np.load(file, mmap_mode="r")
    return PreparedFilms(
        table=dataset.films.reset_index(drop=True),
        squares=records["square"],
        sides=np.array(records["side"]),
        boxes=_boxes_on_squares(dataset, records["region"]),
    )


def _write_records(
    paths: list[Path], settings: Preprocessing, file: Path, progress: Progress
) -> None:
    square = (settings.size, settings.size)
    record = np.dtype([("square", np.uint8, square), ("region", np.float32, 4), ("side", np.int32)])
    header = {"descr": record.descr, "fortran_order": False, "shape": (len(paths),)}
    task = progress.add_task("Preparing films", total=len(paths))
    faults = []
    with replacing(file) as temporary, temporary.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        results = overlapped(lambda path: _prepared(path, settings), paths)
        for path, result in zip(paths, results, strict=True):
            if isinstance(result, FilmError):
                faults.append(f"{path}: {result}")
            else:
                prepared, side = result
                row = (prepared.pixels, astuple(prepared.region), side)
                stream.write(np.array([row], record).tobytes())
            progress.advance(task)
        if faults:
            raise unreadable_films(faults)
    progress.remove_task(task)


def _prepared(path: Path, settings: Preprocessing) -> tuple[Prepared, int] | FilmError:
    try:
        pixels = read_film(path).pixels
    except FilmError as error:
        return error
    return prepare(pixels, settings), min(pixels.shape)


def _boxes_on_squares(dataset: Dataset, regions: NDArray[np.float32]) -> NDArray[np.float32]:
    rows = pd.Index(dataset.films["film"]).get_indexer(pd.Index(dataset.boxes["film"]))
    given, rows = dataset.boxes[rows >= 0], rows[rows >= 0]
    x, y, width, height = given[["x", "y", "w", "h"]].to_numpy(np.float32).T
    origin, extent = np.tile(regions[rows, :2], 2), np.tile(regions[rows, 2:], 2)
    boxes = np.full((len(dataset.films), len(FINDINGS), 4), np.nan, np.float32)
    columns = [FINDINGS.index(finding) for finding in given["finding"]]
    boxes[rows, columns] = (np.column_stack([x, y, x + width, y + height]) - origin) / extent
    return boxes
