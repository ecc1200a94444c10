"""The demo's tour. Its cases are picked by what the model said of them in this run."""

from collections.abc import Iterator
from typing import Any

from uqcxr import examples
from uqcxr.review.cases import Case
from uqcxr.review.listing import CaseFilter, list_cases
from uqcxr.review.store import Store
from uqcxr.ui.demo import is_missed, labels_of

_MOST_CASES = 50

Step = dict[str, Any]


def tour(store: Store) -> list[Step]:
    """Return the steps for web/demo/banner.js, without those that no case can illustrate."""
    cases = list_cases(store, CaseFilter(state="all"), start=0, limit=_MOST_CASES).cases
    analysed = [case for case in cases if case.analysis.status == "ok"]
    return [
        _step(
            "The worklist",
            "Each film gets one tier, and the most urgent come first. A film that the model "
            "refuses, such as a leg, waits to be read by hand. Unflagged films have their own tab.",
            "worklist",
        ),
        *_film_steps(analysed),
        _step(
            "The evidence",
            "Accuracy is measured here, on a whole set of labelled films and with intervals. The "
            "Calibration page shows whether the model's percentages hold.",
            "performance",
        ),
        *_miss_steps(analysed),
        _errors_step(),
    ]


def _film_steps(cases: list[Case]) -> Iterator[Step]:
    if (case := max(cases, key=_clearness, default=None)) is None:
        return
    yield _step(
        "A film",
        "The model says what it suspects, and where. You decide: P marks a finding present, R the "
        "rest absent, and Enter signs with your name. Summary compares your verdicts with it.",
        "reading",
        case=case.id,
    )
    yield _step(
        "Its uncertainty",
        "Each finding is suspected, not excluded or unlikely. Several networks, the members, judge "
        "the film. Turn Details on, and choose a finding to see how far they differ.",
        "reading",
        case=case.id,
    )


def _clearness(case: Case) -> tuple[bool, int]:
    """Prefer a film where NIH confirms what is suspected, and the two differ on little else."""
    labels, suspected = set(labels_of(case.analysis) or ()), set(case.suspected)
    return bool(labels & suspected), -len(labels ^ suspected)


def _miss_steps(cases: list[Case]) -> Iterator[Step]:
    if missed := [case for case in cases if is_missed(case.analysis)]:
        yield _step(
            "A miss",
            "NIH labels a finding here, and the model did not flag the film: no tier rules disease "
            "out. Software took NIH's labels from reports, so they too can be wrong.",
            "reading",
            case=max(missed, key=_calls_a_label_unlikely).id,
        )


def _calls_a_label_unlikely(case: Case) -> bool:
    results = map(case.analysis.findings.get, labels_of(case.analysis) or ())
    return any(result and result.call == "negative" for result in results)


def _errors_step() -> Step:
    words = "The model's mistakes, film by film, beside the labels."
    total, missing = len(examples.nih_examples("all")), len(examples.missing_examples("all"))
    if missing:
        words += f" `uqcxr demo --all` fetches {total} test films; {total - missing} are here."
    return _step("Where it fails", words, "errors", **({"at_hand": 1} if missing < total else {}))


def _step(title: str, words: str, page: str, **query: int) -> Step:
    stated = {name: str(value) for name, value in query.items()}
    return {"title": title, "words": words, "page": page, "query": stated}
