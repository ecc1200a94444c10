"""What lets the default bundle start and run fast: `python -m uqcxr.calibration.shipped DATA`.

Run it after a change to the members, on the folder of films that they were trained on.
"""

import shutil
from itertools import islice
from pathlib import Path

import typer

from uqcxr.bundle import Bundle
from uqcxr.datasets.folders import read_dataset
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import Views
from uqcxr.inference.film_check import chest_finder
from uqcxr.models import graphs, quantisation
from uqcxr.paths import DEFAULT_BUNDLE

_FILMS = 300
# Coarser films lack the fine texture that users' films have.
_LEAST_SIDE = 300


def write_graphs_and_ranges(data: Path) -> None:
    bundle = Bundle(DEFAULT_BUNDLE)
    assert bundle.stored_anatomy
    graphs.write_shipped([*bundle.stored_members, bundle.stored_anatomy])
    films = read_dataset(data).films
    paths = films["path"][films["patient"].isin(bundle.patients["train"])]
    pictures = (read_film(path).pixels for path in paths.sample(frac=1, random_state=0))
    views = list(islice((Views(each) for each in pictures if len(each) >= _LEAST_SIDE), _FILMS))
    find_chest = chest_finder(bundle.stored_anatomy)
    lungs = [chest.lungs_with_margin if chest else None for chest in map(find_chest, views)]
    measured = {}
    for stored in bundle.stored_members:
        view = stored.spec.preprocessing
        squares = (each.prepare(view, crop).pixels for each, crop in zip(views, lungs, strict=True))
        file = quantisation.ranges_file(stored)
        measured[file] = quantisation.measure_ranges(graphs.graph_of(stored), squares)
    shutil.rmtree(quantisation.SHIPPED, ignore_errors=True)
    quantisation.SHIPPED.mkdir()
    for file, ranges in measured.items():
        file.write_bytes(ranges)


if __name__ == "__main__":
    typer.run(write_graphs_and_ranges)
