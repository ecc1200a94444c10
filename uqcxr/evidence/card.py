"""The model card, written from what a bundle holds."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.evidence import answers, summary
from uqcxr.evidence.figures import ALL, widened
from uqcxr.evidence.loading import from_bundle
from uqcxr.evidence.source import Source
from uqcxr.findings import FINDINGS, display_name
from uqcxr.results import NOT_A_DEVICE

_ALL_OF_NIH = 112_120
_FULL_SIZE = 1024
_BY_FINDING = ("positives", "auroc", "auprc", "f1", "ece")
_SECTIONS = (
    *("macro", "findings", "calls", "healthy", "pointing", "external", "chexnet", "radiologists"),
    *("readers", "triage", "triage_within_budget", "gate", "age"),
)


def model_card(bundle: Bundle, test: Source | None = None) -> str:
    """Return the card as Markdown. `test` is the bundle's test source, if it is open already."""
    if test is None and "test" in bundle.output_names:
        test = from_bundle(bundle)
    parts = (
        _purpose(bundle),
        _data(bundle),
        _limits(bundle),
        _members(bundle, test),
        _recipe(bundle),
        *([_figures(test), _questions(test)] if test else []),
    )
    return "\n\n".join(block for part in parts for block in part) + "\n"


def _purpose(bundle: Bundle) -> Iterator[str]:
    kinds = sorted({member.architecture for member in bundle.members})
    yield "# Model card"
    yield (
        f"Bundle `{bundle.id}`: {len(bundle.members)} member{'s' * (len(bundle.members) > 1)} "
        f"({', '.join(f'`{kind}`' for kind in kinds)}) for NIH's 14 findings on frontal chest "
        f"X-rays of adults. It is meant as a second reader in research. {NOT_A_DEVICE} "
        "`uqcxr card` writes this page from the bundle."
    )


def _data(bundle: Bundle) -> Iterator[str]:
    yield "## Data"
    basis, data = bundle.fitted.basis, bundle.manifest.training.get("data")
    if not data:
        yield "These weights were imported: the bundle does not say what they were trained on."
    else:
        films, pixels = data["films"]["train"], data["train_pixels"]
        reduced = pixels["most"] < _FULL_SIZE
        saw = (
            f"**These weights saw {films:,} {'reduced ' * reduced}films** of "
            f"{data['patients']['train']:,} patients, {pixels['least']} to {pixels['most']} pixels "
            f"a side (median {pixels['median']})."
        )
        if reduced or films < _ALL_OF_NIH // 2:
            saw += (
                f" NIH ChestX-ray14 has {_ALL_OF_NIH:,} at {_FULL_SIZE} pixels. To train on all of "
                "them, unpack NIH's download and run:\n\n```sh\n"
                "uqcxr train paper --data FOLDER\n"
                "uqcxr calibrate --bundle runs/paper/bundle --data FOLDER\n```"
            )
        yield saw
    yield (
        f"Calibration, thresholds and triage were fitted on {basis.films:,} films of "
        f"{basis.patients:,} other patients."
    )


def _limits(bundle: Bundle) -> Iterator[str]:
    training = bundle.manifest.training
    sizes = sorted({member.preprocessing.size for member in bundle.members})
    lines = [
        "Unlikely does not mean normal: the model knows 14 findings and nothing else.",
        f"Members see the film at {' or '.join(map(str, sizes))} pixels a side, so small nodules "
        "and thin pneumothoraces can be lost.",
        "Probabilities hold for the mix of patients that they were calibrated on. Elsewhere, refit "
        "them with `uqcxr calibrate --data`.",
        "The calls' error rates are targets, not guarantees.",
        "A heatmap shows where the model looked, not the outline of a lesion. A model can lean on "
        "a chest drain or a caption.",
        "Children's films, lateral films and other body parts are out of scope.",
    ]
    if training.get("source"):
        lines.append(
            "NIH's labels were mined from reports by software and are about 90% right. That limits "
            "the model and every figure scored against them."
        )
    boxes = training.get("data", {}).get("train_boxes")
    if boxes and any(recipe.get("box_weight") for recipe in _recipes(bundle).values()):
        lines.append(f"The heatmaps were supervised with {boxes:,} boxes on training films.")
    if any(each.get("teachers") or each.get("start_from") for each in _recipes(bundle).values()):
        lines.append(
            "Some members learned from others, so they agree more than independent ones would, "
            "and epistemic uncertainty may be understated."
        )
    learned = {finding for member in bundle.members for finding in member.findings}
    lines += [f"No member learned {display_name(f)}." for f in FINDINGS if f not in learned]
    lines += filter(None, (bundle.fitted.calls.why_never(f) for f in FINDINGS if f in learned))
    yield "## Limits"
    yield "\n".join(f"- {line}" for line in lines)


def _members(bundle: Bundle, test: Source | None) -> Iterator[str]:
    described = {
        member.name: {
            "Architecture": member.architecture,
            "Loss": member.loss or "",
            "Seed": "" if member.seed is None else str(member.seed),
            "Input": str(member.preprocessing.size),
        }
        for member in bundle.members
    }
    table = pd.DataFrame(described).T
    if test and (scored := summary.section(test, "members")):
        figures = scored.table[scored.table["figure"] != "difference"]
        table = pd.concat([table, widened(figures)], axis=1).fillna("")
    yield "## Members"
    if selection := bundle.manifest.training.get("selection"):
        yield f"Chosen on val from a pool of {len(selection['member_aurocs'])}."
    yield _markdown(table, "Member")


def _recipe(bundle: Bundle) -> Iterator[str]:
    if not (recipes := _recipes(bundle)):
        return
    settings = pd.json_normalize(list(recipes.values())).astype(object).fillna("none")
    values = {
        str(name): " / ".join(dict.fromkeys(map(_setting, column)))
        for name, column in settings.items()
    }
    yield "## Recipe"
    yield "Where members differ, each value is given. The manifest has each member's own."
    yield _markdown(pd.DataFrame({"Value": values}), "Setting")


def _figures(test: Source) -> Iterator[str]:
    yield "## Figures"
    yield (
        f"On the test films: {test.sample}. In brackets are 95% intervals from resampling "
        f"patients. {summary.threshold_note(test)} Films that the gate refuses are scored too."
    )
    yield from test.warnings
    for key in _SECTIONS:
        if section := summary.section(test, key):
            table = section.table
            if key == "findings":
                table = table[table["figure"].isin(_BY_FINDING)]
            elif key in {"calls", "pointing", "chexnet", "radiologists"}:
                table = table[table["name"] == ALL]
            wide = widened(table)
            yield f"### {section.title}"
            yield _markdown(wide.T if len(wide) == 1 else wide, "")


def _questions(test: Source) -> Iterator[str]:
    if found := answers.all_answers(test):
        yield "## What the uncertainty tells"
        yield "\n".join(f"- {_escaped(sentence)}" for sentence in found)


def _recipes(bundle: Bundle) -> dict[str, dict[str, Any]]:
    records = bundle.manifest.training.get("members", {})
    return {name: record["recipe"] for name, record in records.items() if "recipe" in record}


def _setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _markdown(table: pd.DataFrame, corner: str) -> str:
    rows = [[corner, *table.columns], *([name, *cells] for name, *cells in table.itertuples())]
    lines = [f"| {' | '.join(_escaped(str(cell)) for cell in row)} |" for row in rows]
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]])


def _escaped(text: str) -> str:
    """Keep a bundle's own words, such as its members' names, from being read as Markdown."""
    return re.sub(
        r"([\\`*\[\]<>|$~&]|:(?=\S)|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split())
    )
