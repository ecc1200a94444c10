"""A film and its analysis as the viewer takes them: JSON and bytes, made without Streamlit."""

import base64
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uqcxr.bundle import Bundle
from uqcxr.findings import display_name
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.presentation import heat_colours, wording
from uqcxr.results import CALL_WORDS, Analysis, FindingResult

Payload = dict[str, Any]

_THUMBNAIL_SIDE = 96


def film_payload(film: Film) -> Payload:
    """Return every pixel, in 8 bits if that loses nothing and otherwise in 16.

    Shades past black and white are kept, and `window` says where those two lie in the range.
    """
    pixels = film.pixels
    darkest, lightest = min(float(pixels.min()), 0), max(float(pixels.max()), 1)
    span = lightest - darkest
    gain = 65535 / span
    levels = cv2.addWeighted(pixels, gain, pixels, 0, -darkest * gain, dtype=cv2.CV_16U)
    low_bytes, high_bytes = levels.view(np.uint8)[:, ::2], levels.view(np.uint8)[:, 1::2]
    shallow = np.array_equal(low_bytes, high_bytes)
    return {
        "width": levels.shape[1],
        "height": levels.shape[0],
        "bits": 8 if shallow else 16,
        "window": (-darkest / span, (1 - darkest) / span),
        "pixels": (high_bytes if shallow else levels).tobytes(),
    }


def thumbnail(film: Film) -> str:
    """Return a small picture as a data URL."""
    scale = _THUMBNAIL_SIDE / max(film.pixels.shape)
    small = cv2.resize(film.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return f"data:image/jpeg;base64,{_base64(cv2.imencode('.jpg', _bytes(small))[1])}"


def analysis_payload(analysis: Analysis, bundle: Bundle | None = None) -> Payload:
    """Return the answer, suspected findings first. Its own bundle adds names and counts."""
    bundle = bundle if bundle and bundle.id == analysis.bundle else None
    learned = dict(wording.ranked_findings(analysis))
    rates = bundle.fitted.settings if bundle else None
    return {
        "status": analysis.status,
        "reason": analysis.reason,
        "forced": analysis.status == "ok" and analysis.refusal is not None,
        "notices": analysis.notices,
        "flags": [
            {"text": wording.sentence_case(flag.text), "kind": flag.kind, "finding": flag.finding}
            for flag in analysis.reasons
        ],
        "priority": analysis.priority,
        "age": wording.estimated_age(analysis),
        "targets": wording.targets(rates.miss_rate, rates.false_alarm_rate) if rates else None,
        "limits": wording.limits(analysis),
        "findings": [_finding(name, learned[name], analysis.heatmaps, bundle) for name in learned],
        "unlearned": [display_name(name) for name in analysis.findings if name not in learned],
    }


def consensus_payload(heatmaps: Heatmaps, finding: str) -> str:
    """Return a square map as a byte a cell."""
    return _base64(_bytes(heatmaps.consensus(finding)))


def _finding(
    name: str, result: FindingResult, heatmaps: Heatmaps | None, bundle: Bundle | None
) -> Payload:
    names = [member.name for member in bundle.members if name in member.findings] if bundle else []
    names = names or [f"Member {index + 1}" for index in range(len(result.members))]
    return result.model_dump(mode="json") | {
        "name": name,
        "label": display_name(name),
        "word": CALL_WORDS[result.call],
        "percent": wording.percent(result.probability),
        "record": wording.track_record(result, _patients_called(name, result, bundle)),
        "thresholds": wording.thresholds(result),
        "spread": wording.spread(result),
        "aleatoric_words": wording.aleatoric(result),
        "epistemic_words": wording.epistemic(result),
        "member_labels": [
            [member, wording.percent(probability)]
            for member, probability in zip(names, result.members, strict=True)
        ],
        "strength": heat_colours.strength(result),
        "shading": {
            "evidence": _shading(result, heat_colours.EVIDENCE),
            "disagreement": _shading(result, heat_colours.DISAGREEMENT),
        },
        "maps": _maps(heatmaps, name) if heatmaps else None,
    }


def _patients_called(name: str, result: FindingResult, bundle: Bundle | None) -> int | None:
    if bundle is None or (patients := bundle.fitted.calls.patients_called) is None:
        return None
    return int(patients[list(CALL_WORDS).index(result.call), bundle.finding_names.index(name)])


def _shading(result: FindingResult, scale: heat_colours.Scale) -> Payload:
    return {"scale": scale, "colours": _base64(heat_colours.colour_table(result, scale))}


def _maps(heatmaps: Heatmaps, finding: str) -> Payload:
    # Members are drawn small, side by side, so half the cells a side lose nothing.
    members = [
        cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        for each in heatmaps.members(finding)
    ]
    several = len(members) > 1
    return {
        "consensus": consensus_payload(heatmaps, finding),
        "disagreement": _base64(_bytes(heatmaps.disagreement(finding))) if several else None,
        "members": [_base64(_bytes(each)) for each in members] if several else None,
    }


def _bytes(shares: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(np.rint(shares.clip(0, 1) * 255), np.uint8)


def _base64(array: NDArray[Any]) -> str:
    return base64.b64encode(np.ascontiguousarray(array).data).decode()
