"""A film and its analysis as the viewer takes them: pixels, JSON and pictures."""

import base64
import io
import json
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from starlette.responses import Response

from uqcxr.bundle import Bundle
from uqcxr.findings import display_name
from uqcxr.imaging.film import Film
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.presentation import answer, heat_colours, wording
from uqcxr.results import CALL_WORDS, Analysis, FindingResult, percent
from uqcxr.review import arrival
from uqcxr.ui.api import file_response

Payload = dict[str, Any]


def film_response(film: Film) -> Response:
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
    described = {
        "width": levels.shape[1],
        "height": levels.shape[0],
        "bits": 8 if shallow else 16,
        "window": (-darkest / span, (1 - darkest) / span),
        "spacing": film.spacing and film.spacing._asdict(),
    }
    content = (high_bytes if shallow else levels).tobytes()
    return file_response("film", content, {"X-Film": json.dumps(described)})


def film_mark(analysis: Analysis) -> str | None:
    """Return what a browser remembers of a film on which it has shown the model's answer."""
    return digest_mark(analysis.sha256) if analysis.status == "ok" else None


def digest_mark(sha256: str | None) -> str | None:
    return sha256 and sha256[:16]


def thumbnail(film: Film, side: int = arrival.THUMBNAIL_SIDE) -> str:
    """Return a small picture as a data URL."""
    return data_url("jpeg", arrival.thumbnail(film, side))


def data_url(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def analysis_payload(analysis: Analysis, bundle: Bundle | None = None) -> Payload:
    """Return the answer, suspected findings first. Its own bundle adds names and counts."""
    bundle = bundle if bundle and bundle.id == analysis.bundle else None
    learned = dict(wording.ranked_findings(analysis))
    named = answer.named_findings(analysis)
    rates = bundle.fitted.settings if bundle else None
    return {
        "status": analysis.status,
        "reason": analysis.reason,
        "forced": analysis.status == "ok" and analysis.refusal is not None,
        "notices": analysis.notices,
        "answer": answer_payload(analysis),
        "figures": [*wording.figures(analysis), *wording.limits(analysis)],
        "targets": wording.targets(rates.miss_rate, rates.false_alarm_rate) if rates else None,
        "anatomy": analysis.anatomy and analysis.anatomy.model_dump(),
        "findings": [
            _finding(name, result, analysis.heatmaps, bundle)
            | {"outlines": _outlines(name, result) if name in named else None}
            for name, result in learned.items()
        ],
        "unlearned": [display_name(name) for name in analysis.findings if name not in learned],
    }


def answer_payload(analysis: Analysis) -> Payload | None:
    """Return the film's one answer, or None if it was not scored."""
    if analysis.status != "ok":
        return None
    tone = analysis.tier or ("flagged" if analysis.reasons else "routine")
    return {
        "tone": "unscored" if analysis.refusal else tone,
        "title": "Scored on request" if analysis.refusal else answer.tier_in_words(analysis),
        "meaning": answer.without_suspicion(analysis),
        "named": [
            {"name": name, "words": wording.sentence_case(words)}
            for name, words in answer.named_findings(analysis).items()
        ],
        "reasons": answer.other_reasons(analysis),
    }


def heat_picture(
    cells: NDArray[Any], result: FindingResult, scale: heat_colours.Scale = heat_colours.EVIDENCE
) -> str:
    """Return a coloured map as a data URL."""
    heat_colours.coloured(cells, result, scale).save(saved := io.BytesIO(), "PNG", compress_level=1)
    return data_url("png", saved.getvalue())


def _finding(
    name: str, result: FindingResult, heatmaps: Heatmaps | None, bundle: Bundle | None
) -> Payload:
    names = [member.name for member in bundle.members if name in member.findings] if bundle else []
    names = names or [f"Member {index + 1}" for index in range(len(result.members))]
    return result.model_dump(mode="json", exclude={"regions"}) | {
        "name": name,
        "label": display_name(name),
        "word": CALL_WORDS[result.call],
        "percent": percent(result.probability),
        "record": wording.track_record(result, _patients_called(name, result, bundle)),
        "thresholds": wording.thresholds(result),
        "spread": wording.spread(result),
        "aleatoric_words": wording.aleatoric(result),
        "epistemic_words": wording.epistemic(result),
        "member_labels": [
            [member, percent(probability)]
            for member, probability in zip(names, result.members, strict=True)
        ],
        "strength": heat_colours.strength(result),
        "legends": {
            "consensus": heat_colours.legend(result, heat_colours.EVIDENCE),
            "disagreement": heat_colours.legend(result, heat_colours.DISAGREEMENT),
        },
        "maps": _maps(heatmaps, name, result) if heatmaps else None,
    }


def _outlines(name: str, result: FindingResult) -> list[Payload]:
    regions = result.regions or ()
    return [
        {
            "points": region.outline,
            "number": str(number) if len(regions) > 1 else "",
            "side": region.side if answer.has_sides(name) else None,
            "place": answer.place(name, region),
        }
        for number, region in enumerate(regions, 1)
    ]


def _patients_called(name: str, result: FindingResult, bundle: Bundle | None) -> int | None:
    if bundle is None or (patients := bundle.fitted.calls.patients_called) is None:
        return None
    return int(patients[list(CALL_WORDS).index(result.call), bundle.finding_names.index(name)])


def _maps(heatmaps: Heatmaps, finding: str, result: FindingResult) -> Payload:
    maps: Payload = {"consensus": heat_picture(heatmaps.consensus(finding), result)}
    if len(members := heatmaps.members(finding)) > 1:
        differences = heatmaps.disagreement(finding)
        maps["disagreement"] = heat_picture(differences, result, heat_colours.DISAGREEMENT)
        # Members are drawn small, side by side, so half the cells a side lose nothing.
        halved = (
            cv2.resize(it, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for it in members
        )
        maps["members"] = [heat_picture(each, result) for each in halved]
    return maps
