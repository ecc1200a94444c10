"""The model card, written from what a bundle holds. `uqcxr evaluate` prints the full tables."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.bundle.patients import is_from_nih
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import answers, decisions, outlines, scores, summary
from uqcxr.evidence.ages import AGE, age_metrics
from uqcxr.evidence.loading import from_bundle
from uqcxr.evidence.metric_tables import ALL, pick, stack, widened, written
from uqcxr.evidence.radiologists import ABNORMAL
from uqcxr.evidence.source import Source
from uqcxr.findings import NIH_NAMES, display_name
from uqcxr.results import NOT_A_DEVICE

_ALL_OF_NIH = 112_120
_FULL_SIZE = 1024
_MAIN_SETTINGS = ("epochs", "optimiser", "start_from")
# Of each section of `summary`, the metrics that the card repeats. None stands for all of them.
_BY_FINDING = {"findings": ("auroc",), "pointing": ("pointing",), "overlap": ("overlap",)}
_SECTIONS: dict[str, tuple[str, ...] | None] = {
    "calls": None,
    "healthy": None,
    "triage": None,
    "triage_within_budget": None,
    "gate": ("refused",),
    "chexnet": None,
    "radiologists": None,
    "readers": None,
}


def model_card(bundle: Bundle, test: Source | None = None) -> str:
    """Return the card as Markdown. `test` is the bundle's test source, if it is open already."""
    if test is None and "test" in bundle.output_names:
        test = from_bundle(bundle)
    parts = (
        _purpose(bundle),
        _headlines(test),
        _data(bundle),
        _limits(bundle),
        _members(bundle, test),
        _recipe(bundle),
        *([_results(test), _questions(test)] if test else []),
        _credits(bundle),
    )
    return "\n\n".join(block for part in parts for block in part) + "\n"


def headlines(test: Source) -> dict[str, str | None]:
    """Return the main results, each with its interval, or None where the bundle cannot show it."""

    def areas(*findings: str) -> pd.DataFrame:
        for finding in findings:
            test.need_estimable(finding)
        return scores.macro_of(test, "auroc", findings)

    pointing, overlap, anatomy, tiers, stored = (
        *(partial(make, test) for make in (outlines.pointing, outlines.overlap, outlines.anatomy)),
        partial(decisions.tier_shares, test),
        test.aggregate,
    )
    elsewhere = {
        f"AUROC on {each.title}": (partial(summary.external, test), "auroc", each.title)
        for each in test.external
    }
    rows: dict[str, tuple[Callable[[], pd.DataFrame], str, str]] = {
        "AUROC against radiologists": (partial(stored, "radiologists"), "auroc", ALL),
        "Any abnormality against radiologists, AUROC": (
            partial(stored, "abnormal"),
            "auroc",
            ABNORMAL,
        ),
        "Abnormal films called probably clear": (partial(stored, "abnormal"), "cleared", ABNORMAL),
        "AUROC on the test labels": (partial(areas, *test.estimable), "auroc", ALL),
        "The same, for mass and nodule": (partial(areas, "Mass", "Nodule"), "auroc", ALL),
        **elsewhere,
        "Peak inside the box, mean of the findings": (pointing, "pointing", ALL),
        "Peak inside a mass's box": (pointing, "pointing", "Mass"),
        "Peak inside a nodule's box": (pointing, "pointing", "Nodule"),
        "IoU of the box with the best region shown": (overlap, "overlap", ALL),
        "IoU of the box with the best region, shown or not": (overlap, "overlap_any", ALL),
        **{f"Dice, {n.lower()}": (anatomy, "dice", n) for n in outlines.ORGANS.values()},
        "Error in the cardiothoracic ratio": (anatomy, "ratio_error", outlines.RATIO),
        "Films in the first three tiers": (tiers, "share", decisions.QUEUED),
        "Pneumothoraces in the first three tiers": (tiers, "pneumothorax_caught", decisions.QUEUED),
        "Films with a notice": (partial(decisions.notices, test), "noticed", test.title),
        "Brier gain on the prevalence": (partial(scores.brier_gains, test), "brier_gain", ALL),
        "ECE": (partial(scores.by_finding, test, "ece"), "ece", ALL),
        "Error in age, years": (partial(age_metrics, test), "mae", AGE),
    }
    results: dict[str, str | None] = dict.fromkeys(rows)
    for title, (table, metric, name) in rows.items():
        # A table lacks the row of a finding that has no boxes.
        with suppress(MissingEvidenceError, IndexError):
            results[title] = written(pick(table(), metric, name))
    return results


def _headlines(test: Source | None) -> Iterator[str]:
    if test:
        results = {
            title: text or "this bundle cannot show it" for title, text in headlines(test).items()
        }
        yield "## In short"
        yield _markdown(pd.DataFrame({"On test, with 95% intervals": results}), "")


def _purpose(bundle: Bundle) -> Iterator[str]:
    own = _escaped(", ".join(map(display_name, bundle.finding_names)))
    findings = "NIH's 14 findings" if bundle.finding_names == NIH_NAMES else own
    yield "# Model card"
    yield (
        f"Bundle `{bundle.id}`: {len(bundle.members)} member{'s' * (len(bundle.members) > 1)} "
        f"for {findings} on frontal chest X-rays of adults, meant as a second reader. "
        f"{NOT_A_DEVICE} `uqcxr card` writes this page, and `uqcxr evaluate` prints every figure."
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
    largest = max(member.preprocessing.size for member in bundle.members)
    lines = [
        "Unlikely does not mean normal: the model knows its findings and nothing else.",
        f"Members see the film at no more than {largest} pixels a side, so small nodules "
        "and thin pneumothoraces can be lost.",
        "Probabilities hold for the mix of patients that they were calibrated on. Elsewhere, refit "
        "them with `uqcxr calibrate --data`.",
        "The calls' error rates are targets, not guarantees.",
        "A heatmap or an outline shows where the model looked, not a lesion's edge. A model can "
        "lean on a chest drain or a caption.",
        "Children's films, lateral films and other body parts are out of scope.",
    ]
    if is_from_nih(bundle):
        lines.append(
            "NIH's labels were mined from reports by software and are about 90% right. That limits "
            "the model and every metric scored against them."
        )
    if outlined := bundle.fitted.outlined:
        names = _escaped(", ".join(map(display_name, outlined)))
        lines.append(f"Only findings whose outlines proved right on val get any: {names}.")
    recipes, boxes = _recipes(bundle), training.get("data", {}).get("train_boxes")
    if boxes and any(recipe.get("box_weight") for recipe in recipes.values()):
        lines.append(f"The heatmaps were supervised with {boxes:,} boxes on training films.")
    if synthetic := [name for name, recipe in recipes.items() if _has_synthetic_lesions(recipe)]:
        lines.append(
            f"Synthetic lesions were used in training only, for {_escaped(', '.join(synthetic))}. "
            "No film that was calibrated on or scored has one."
        )
    if pupils := [
        n for n, each in recipes.items() if each.get("teachers") or each.get("start_from")
    ]:
        lines.append(
            f"Some members learned from others ({_escaped(', '.join(pupils))}), so they agree more "
            "than independent ones would, and epistemic uncertainty may be understated."
        )
    learned = {finding for member in bundle.members for finding in member.findings}
    for name in bundle.finding_names:
        lacking = f"No member learned {display_name(name)}."
        if why := bundle.fitted.why_never(name) if name in learned else lacking:
            lines.append(_escaped(why))
    yield "## Limits"
    yield "\n".join(f"- {line}" for line in lines)


def _members(bundle: Bundle, test: Source | None) -> Iterator[str]:
    described = {
        member.name: {
            "Architecture": member.architecture,
            "Loss": member.loss or "",
            "Input": str(member.preprocessing.size),
        }
        for member in bundle.members
    }
    table = pd.DataFrame(described).T
    if test and (scored := summary.section(test, "members")):
        rows = scored.table[scored.table["metric"] == "auroc"]
        table = pd.concat([table, widened(rows)], axis=1).fillna("")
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
        if name in _MAIN_SETTINGS
    }
    yield "## Recipe"
    yield "Where members differ, each value is given. The manifest has every setting."
    yield _markdown(pd.DataFrame({"Value": values}), "Setting")


def _results(test: Source) -> Iterator[str]:
    yield "## Results"
    yield (
        f"On the test films: {test.sample}. In brackets are 95% intervals from resampling "
        "patients. Films that the gate refuses are scored too."
    )
    yield from test.warnings
    by_finding = [
        _only(section.table, metrics)
        for key, metrics in _BY_FINDING.items()
        if (section := summary.section(test, key))
    ]
    table = stack(*by_finding)
    yield _markdown(widened(table[table["name"] != ALL], test.findings), "")
    if "overlap" in set(table["metric"]):
        yield "A box with no region shown counts as 0."
    for key, metrics in _SECTIONS.items():
        if section := summary.section(test, key):
            table = _only(section.table, metrics)
            if key in {"calls", "chexnet", "radiologists"}:
                table = table[table["name"] == ALL]
            wide = widened(table, test.findings)
            yield f"### {section.title}"
            yield _markdown(wide.T if len(wide) == 1 else wide, "")


def _only(table: pd.DataFrame, metrics: tuple[str, ...] | None) -> pd.DataFrame:
    return table if metrics is None else table[table["metric"].isin(metrics)]


def _questions(test: Source) -> Iterator[str]:
    if found := answers.all_answers(test):
        yield "## What the uncertainty tells"
        yield "\n".join(f"- {_escaped(sentence)}" for sentence in found)


def _credits(bundle: Bundle) -> Iterator[str]:
    if is_from_nih(bundle):
        yield "## Credits"
        yield (
            "The training films are from "
            "[ChestX-ray14](https://nihcc.app.box.com/v/ChestXray-NIHCC), provided by the NIH "
            "Clinical Center (Wang et al., CVPR 2017). The app's About page credits the other data."
        )


def _recipes(bundle: Bundle) -> dict[str, dict[str, Any]]:
    records = bundle.manifest.training.get("members", {})
    return {name: record["recipe"] for name, record in records.items() if "recipe" in record}


def _has_synthetic_lesions(recipe: dict[str, Any]) -> bool:
    return any(share for key, share in recipe.get("lesions", {}).items() if key.endswith("_share"))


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
