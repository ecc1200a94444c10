"""A run that passes the films through a frozen backbone once, and trains heads on its features."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from rich.progress import Progress

from uqcxr.bundle import ENCODER, MANIFEST, PATIENTS, Bundle, weights_file
from uqcxr.bundle.patients import patients_file
from uqcxr.datasets.folders import Dataset
from uqcxr.findings import NIH_FINDINGS
from uqcxr.models.importing.huggingface import encoder_from_huggingface
from uqcxr.models.runtime import Networks, StoredNetwork
from uqcxr.models.spec import MemberSpec
from uqcxr.paths import replacing
from uqcxr.training.heads import fit_heads
from uqcxr.training.prepared import PreparedFilms, prepare_dataset
from uqcxr.training.recipe import Frozen
from uqcxr.training.records import as_learned, check_splits, check_unchanged, describe
from uqcxr.training.targets import make_targets

_FILMS_BETWEEN_SAVES = 32


def train_frozen(recipe: Frozen, dataset: Dataset, folder: Path, progress: Progress) -> None:
    """Write the run's bundle, unless it is there. A stopped run keeps the features that it has."""
    check_splits(dataset)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / "frozen.lock"):
        finished = (folder / "bundle" / MANIFEST).exists()
        check_unchanged(recipe, dataset, folder / "checkpoints" / "heads.json", begun=finished)
        if not finished:
            _train(recipe, dataset, folder, progress)


def _train(recipe: Frozen, dataset: Dataset, folder: Path, progress: Progress) -> None:
    encoder = _encoder(recipe, folder / "prepared")
    (shared,), (stored,) = encoder.members, encoder.stored_members
    films = prepare_dataset(dataset, shared.preprocessing, folder / "prepared", progress)
    features = _features(stored, films, progress)
    targets = make_targets(dataset, second_opinions=recipe.second_opinions)
    heads = fit_heads(recipe, features, films, targets, progress)
    common = shared.model_dump() | {"kind": "head", "dense": True, "stride": 32}
    common |= {"outputs": films.findings, "loss": "cross_entropy", "dropout": recipe.dropout}
    specs = [
        MemberSpec.model_validate(common | {"name": f"head-{head.seed}", "seed": head.seed})
        for head in heads
    ]
    specs = [as_learned(spec, films, has_abnormal=False) for spec in specs]
    pairs = list(zip(specs, heads, strict=True))
    stated = recipe.model_dump() | {"backbone": _public_name(recipe.backbone)}
    records = {spec.name: {"recipe": stated, "history": head.history} for spec, head in pairs}
    files = {weights_file(spec): head.weights for spec, head in pairs}
    Bundle.write(
        folder / "bundle",
        specs,
        {"data": describe(films), "members": records},
        files | {ENCODER: stored.read_weights(), PATIENTS: patients_file(films.table)},
        findings=dataset.findings,
        encoder=shared,
    )


def _public_name(backbone: str) -> str:
    return Path(backbone).name if Path(backbone).is_dir() else backbone


def _encoder(recipe: Frozen, folder: Path) -> Bundle:
    """Convert the backbone once, and keep it as a bundle of its own."""
    terms = repr((recipe.backbone, recipe.size, recipe.cells)).encode()
    place = folder / f"encoder-{hashlib.sha256(terms).hexdigest()[:12]}"
    if (place / MANIFEST).exists():
        return Bundle(place)
    spec, graph = encoder_from_huggingface(recipe.backbone, recipe.size, recipe.cells)
    return Bundle.write(place, [spec], {}, {weights_file(spec): graph}, findings=NIH_FINDINGS)


def _features(encoder: StoredNetwork, films: PreparedFilms, progress: Progress) -> NDArray[Any]:
    """Return a record a film, mapped from disk, with `cells` and `whole`. Test films stay blank."""
    network = Networks([encoder])
    if not (file := films.file.with_suffix(f".{encoder.id}.npy")).exists():
        cells, whole = network.start(0, films.squares[0]).result()
        record = [("cells", "f2", cells.shape), ("whole", "f2", whole.shape), ("done", "?")]
        with replacing(file) as temporary:
            np.lib.format.open_memmap(temporary, "w+", record, (len(films.table),)).flush()
    features = np.load(file, mmap_mode="r+")
    rows = np.flatnonzero((films.table["split"] != "test") & ~features["done"])
    task = progress.add_task("Running the backbone", total=len(rows))
    for start in range(0, len(rows), _FILMS_BETWEEN_SAVES):
        chunk = rows[start : start + _FILMS_BETWEEN_SAVES]
        for row in chunk:
            features[row] = (*network.start(0, films.squares[row]).result(), False)
            progress.advance(task)
        features.flush()
        features["done"][chunk] = True
    progress.remove_task(task)
    return np.asarray(features)
