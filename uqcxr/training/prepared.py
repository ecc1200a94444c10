"""A dataset decoded and prepared once, kept on disk so that memory does not grow with it."""

import hashlib
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.datasets.folders import Dataset
from uqcxr.errors import FilmError
from uqcxr.imaging.chest import Chest
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import Crop, Preprocessing, Views
from uqcxr.inference.film_check import chest_finder
from uqcxr.inference.overlapping import overlapped, unreadable_films
from uqcxr.models.runtime import StoredNetwork
from uqcxr.models.spec import AGE_CENTRE, AGE_SCALE
from uqcxr.paths import remove_unfinished, replacing

MASK_SIDE = 64
# Whatever the square's size, a film of this many pixels is sharp enough to say nothing by that.
_NEVER_COARSE = 192
_Pixels = NDArray[np.float32]


@dataclass(frozen=True)
class PreparedFilms:
    """Rows in the order of `table`."""

    table: pd.DataFrame
    findings: tuple[str, ...]
    file: Path
    boxes: dict[int, list[tuple[int, NDArray[np.float32]]]]
    """For each boxed row: a finding's index with left, top, right and bottom on the square."""

    def rows(self, split: str) -> NDArray[np.intp]:
        return np.flatnonzero(self.table["split"] == split)

    @property
    def squares(self) -> NDArray[np.uint8]:
        """(film, size, size)."""
        return _mapped(self.file)["square"]

    @property
    def lungs(self) -> NDArray[np.uint8]:
        """(film, MASK_SIDE, MASK_SIDE): 1 and 2 in the two lungs; all 0 where none were found."""
        return _mapped(self.file)["lungs"]

    @property
    def sides(self) -> NDArray[np.int32]:
        """The pixels on each film's shorter side."""
        return np.array(_mapped(self.file)["side"])

    @property
    def coarse(self) -> NDArray[np.bool_]:
        """Whether each film had too few pixels for the square."""
        return np.asarray(self.sides < min(self.squares.shape[1], _NEVER_COARSE))

    @property
    def labels(self) -> NDArray[np.float32]:
        return self.table[list(self.findings)].to_numpy(np.float32)

    @property
    def standard_ages(self) -> NDArray[np.float32]:
        return np.asarray((self.table["age"].to_numpy(np.float32) - AGE_CENTRE) / AGE_SCALE)

    def box_masks(self, row: int) -> NDArray[np.uint8]:
        """Return (finding, MASK_SIDE, MASK_SIDE): a film's boxes, from 0 to 255."""
        masks = np.zeros((len(self.findings), MASK_SIDE, MASK_SIDE), np.uint8)
        for finding, box in self.boxes.get(row, ()):
            masks[finding] = np.maximum(masks[finding], _box_mask(box))
        return masks


def _box_mask(box: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Return how much of each cell, from 0 to 255, a box (left, top, right, bottom) covers."""
    edges = np.arange(MASK_SIDE + 1)
    across, down = (np.diff(edges.clip(*MASK_SIDE * box[axis::2])) for axis in (0, 1))
    return np.asarray(np.rint(255 * np.outer(down, across)), np.uint8)


@cache
def _mapped(file: Path) -> NDArray[Any]:
    """Mapped in each process that asks: a map sent to a loader's worker would be copied whole."""
    return np.asarray(np.load(file, mmap_mode="r"))


def prepare_dataset(
    dataset: Dataset,
    settings: Preprocessing,
    folder: Path,
    progress: Progress,
    anatomy: StoredNetwork | None = None,
) -> PreparedFilms:
    """Prepare every film, or reuse what `folder` holds for these files, settings and anatomy."""
    paths = list(dataset.films["path"])
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    terms = settings.model_dump_json(), anatomy and anatomy.id, MASK_SIDE, stamps
    file = folder / f"{hashlib.sha256(repr(terms).encode()).hexdigest()[:16]}.npy"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            remove_unfinished(folder, file.name)
            _write_records(paths, settings, chest_finder(anatomy), file, progress)
    boxes = _boxes_on_squares(dataset, _mapped(file)["crop"])
    return PreparedFilms(dataset.films.reset_index(drop=True), dataset.finding_names, file, boxes)


def _write_records(
    paths: list[Path],
    settings: Preprocessing,
    find_chest: Callable[[Views], Chest | None],
    file: Path,
    progress: Progress,
) -> None:
    square, mask = (settings.size, settings.size), (MASK_SIDE, MASK_SIDE)
    record = np.dtype(
        [("square", "u1", square), ("lungs", "u1", mask), ("crop", "f4", 4), ("side", "i4")]
    )

    def row(path: Path) -> bytes | FilmError:
        try:
            pixels = read_film(path).pixels
        except FilmError as error:
            return error
        chest = find_chest(views := Views(pixels))
        view = views.prepare(settings, chest.lungs_with_margin if chest else None)
        lungs = _lungs_within(chest, view.crop) if chest else 0
        return np.array(
            [(view.pixels, lungs, astuple(view.crop), min(pixels.shape))], record
        ).tobytes()

    header = {"descr": record.descr, "fortran_order": False, "shape": (len(paths),)}
    task = progress.add_task("Preparing films", total=len(paths))
    faults = []
    with replacing(file) as temporary, temporary.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for path, result in zip(paths, overlapped(row, paths), strict=True):
            if isinstance(result, FilmError):
                faults.append(f"{path}: {result}")
            else:
                stream.write(result)
            progress.advance(task)
        if faults:
            raise unreadable_films(faults)
    progress.remove_task(task)


def _lungs_within(chest: Chest, crop: Crop) -> NDArray[np.uint8]:
    lungs = chest.lung_on_left + np.uint8(2) * (chest.lung_on_right & ~chest.lung_on_left)
    window, _ = chest.crop.window(crop, lungs.shape)
    size = MASK_SIDE, MASK_SIDE
    return np.asarray(cv2.resize(lungs[window], size, interpolation=cv2.INTER_NEAREST_EXACT), "u1")


def _boxes_on_squares(
    dataset: Dataset, crops: NDArray[np.float32]
) -> dict[int, list[tuple[int, NDArray[np.float32]]]]:
    given = dataset.boxes_with_opacities()
    rows = pd.Index(dataset.films["film"]).get_indexer(pd.Index(given["film"]))
    given, rows = given[rows >= 0], rows[rows >= 0]
    x, y, width, height = given[["x", "y", "w", "h"]].to_numpy(np.float32).T
    origin, extent = np.tile(crops[rows, :2], 2), np.tile(crops[rows, 2:], 2)
    corners = (np.column_stack([x, y, x + width, y + height]) - origin) / extent
    boxes: dict[int, list[tuple[int, NDArray[np.float32]]]] = {}
    for row, finding, box in zip(rows.tolist(), given["finding"], corners, strict=True):
        boxes.setdefault(row, []).append((dataset.finding_names.index(finding), box))
    return boxes
