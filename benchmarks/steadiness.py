"""How far answers move with what should not move them: `python -m benchmarks.steadiness`."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import typer
from scipy.special import logit

from uqcxr.bundle import Bundle, weights_file
from uqcxr.bundle.outputs import Outputs
from uqcxr.datasets.folders import Dataset, read_dataset
from uqcxr.evaluation.metrics import auroc
from uqcxr.inference.analyzer import Analyzer
from uqcxr.inference.scoring import score_dataset
from uqcxr.models.member import Member
from uqcxr.models.storage import pack_weights

app = typer.Typer(add_completion=False)
_Data = Annotated[Path, typer.Argument(help="The films that the shipped bundle was trained on.")]


@app.command()
def runtime(data: _Data, every: int = 1) -> None:
    """The stored outputs on every so many test films against float32 torch."""
    bundle = Bundle()
    stored = bundle.outputs("test")
    stored = stored.take(np.arange(len(stored.films)) % every == 0)
    _compare(bundle, stored, score_dataset(bundle, _films_of(stored, data), runtime="torch"))


@app.command()
def rounding(data: _Data, run: Path, films: int = 300) -> None:
    """The 8-bit weights against the float32 ones in a run's checkpoints, on val, in float32."""
    bundle, files = Bundle(), {}
    for spec in bundle.members:
        if not (checkpoint := run / "checkpoints" / f"{spec.name}.pt").exists():
            continue  # Kept from an earlier bundle.
        saved = torch.load(checkpoint)["objective"]
        member = Member(spec)
        member.load_state_dict({name: saved[f"member.{name}"] for name in member.state_dict()})
        files[weights_file(spec)] = pack_weights(member, eight_bits=False)
    val = _films_of(bundle.outputs("val"), data)
    val = replace(val, films=val.films.sample(films, random_state=0))
    with tempfile.TemporaryDirectory() as scratch:
        both = (bundle, bundle.changed(files, to=Path(scratch)))
        _compare(bundle, *(score_dataset(each, val, runtime="torch") for each in both))


def _films_of(outputs: Outputs, data: Path) -> Dataset:
    dataset = read_dataset(data, expected=outputs.findings)
    films = dataset.films.set_index("film").loc[outputs.films["film"]].reset_index()
    return replace(dataset, films=films)


def _compare(bundle: Bundle, ours: Outputs, reference: Outputs) -> None:
    first, second = (bundle.fitted.assess_outputs(each) for each in (ours, reference))
    moved = np.abs(logit(first.probability) - logit(second.probability))
    areas = [auroc(ours.labels, each.probability, ours.weights) for each in (first, second)]
    flipped = np.abs(first.calls.astype(int) - second.calls) == 2
    typer.echo(
        f"{len(moved):,} films. Log-odds: {(moved < 0.1).mean():.2%} within 0.1; 99th percentile "
        f"{np.percentile(moved, 99):.3f}; most {moved.max():.3f}. Calls flipped between negative "
        f"and positive: {flipped.sum()}. Macro AUROC moved {np.nanmean(areas[0] - areas[1]):+.4f}."
    )


def _captioned(film: np.ndarray) -> np.ndarray:
    scale = len(film) / 1024
    place = (round(20 * scale), round(45 * scale))
    text = "PORTABLE AP 07:45"
    return cv2.putText(film.copy(), text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, 2)


def _framed(film: np.ndarray) -> np.ndarray:
    """A screenshot's frame, with a line of text in it."""
    return _captioned(np.pad(film, len(film) // 12))


def _resaved(suffix: str, *options: int) -> Callable[[np.ndarray], np.ndarray]:
    return lambda film: cv2.imdecode(cv2.imencode(suffix, film, options)[1], cv2.IMREAD_GRAYSCALE)


CHANGES = {
    "a white border": lambda film: np.pad(film, len(film) // 10, constant_values=255),
    "a black letterbox": lambda film: np.pad(film, ((0, 0), (len(film) // 3,) * 2)),
    "a caption on the film": _captioned,
    "a caption in a black border": _framed,
    "enlarged to 2000x2437": lambda film: cv2.resize(
        film, (2000, 2437), interpolation=cv2.INTER_CUBIC
    ),
    "JPEG, quality 75": _resaved(".jpg", cv2.IMWRITE_JPEG_QUALITY, 75),
    "WebP, quality 80": _resaved(".webp", cv2.IMWRITE_WEBP_QUALITY, 80),
}


@app.command()
def presentation(folder: Annotated[Path, typer.Argument(help="Full-size PNG films.")]) -> None:
    """Each film against itself with a border, a caption or lossy compression."""
    analyzer = Analyzer(Bundle())

    def log_odds(film: np.ndarray) -> np.ndarray:
        findings = analyzer.analyze(cv2.imencode(".png", film)[1].tobytes(), force=True).findings
        return logit([each.probability for each in findings.values()])

    films = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(folder.glob("*.png"))]
    clean = np.array(list(map(log_odds, films)))
    typer.echo("| change | median move | largest move |\n| --- | --- | --- |")
    for name, change in CHANGES.items():
        moved = np.abs([log_odds(change(film)) for film in films] - clean)
        typer.echo(f"| {name} | {np.median(moved):.2f} | {moved.max():.2f} |")


if __name__ == "__main__":
    app()
