"""A table's labels as 1, 0 or NaN, from lists of terms or from a column for each finding."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.tables.notices import Tell, counted, some_of
from uqcxr.datasets.tables.table import BLANKS, Table
from uqcxr.datasets.vocabulary import (
    CHEXPERT_KEYS,
    NO_FINDING_KEYS,
    Vocabulary,
    label_of,
    probability_of,
)
from uqcxr.findings import NIH_NAMES, match_finding, spelling_key

LIST_HEADINGS = ("findinglabels", "findinglabel", "findings", "finding", "labels", "label")

_UNSURE = -1.0
_MARKS = (
    dict.fromkeys(("1", "yes", "y", "true", "present", "positive"), 1.0)
    | dict.fromkeys(("0", "no", "n", "false", "absent", "negative"), 0.0)
    | dict.fromkeys(("-1", "\u22121", "unsure", "uncertain"), _UNSURE)
    | dict.fromkeys(map(str.casefold, BLANKS), np.nan)
)
_NOT_FINDINGS = {
    *("abnormal", "other", "followup", "case", "priority", "queue", "site", "fold"),
    "tags",
}
_CHEXPERT_FILM = r"patient\d+[\\/]study\d+[\\/]"
_MOST_TERMS, _LONGEST_TERM = 500, 60
# PadChest's terms for NIH's findings, and for kinds of them.
_KINDS_OF = {
    "Atelectasis": (
        *("laminar atelectasis", "lobar atelectasis", "segmental atelectasis"),
        *("total atelectasis", "round atelectasis", "atelectasis basal"),
    ),
    "Effusion": ("loculated pleural effusion", "loculated fissural effusion", "hydropneumothorax"),
    "Infiltration": ("infiltrates",),
    "Mass": ("pulmonary mass",),
    "Nodule": ("multiple nodules",),
    "Pneumonia": ("atypical pneumonia",),
    "Pneumothorax": ("hydropneumothorax",),
    "Edema": ("pulmonary edema",),
    "Fibrosis": ("pulmonary fibrosis",),
    "Pleural_Thickening": ("apical pleural thickening", "calcified pleural thickening"),
    "Hernia": ("hiatal hernia",),
}
# What PadChest writes where a report says nothing of the findings.
_NO_LABEL_KEYS = {"unchanged", "exclude", "suboptimalstudy"}


class Marks(NamedTuple):
    by_finding: dict[str, NDArray[np.float64]]
    columns: set[int | None]
    """The columns that they were read from."""


def read_marks(table: Table, free: Collection[int], vocabulary: Vocabulary, tell: Tell) -> Marks:
    """Read the findings among the `free` columns, which are those that hold no known detail."""
    listing, clear = table.find(*LIST_HEADINGS), table.find(*NO_FINDING_KEYS)
    words = {c: label_of(table.headings[c]) or table.headings[c] for c in free}
    known = {column: word for column, word in words.items() if vocabulary.knows(word)}
    marks = {}
    if listing is not None and not any(map(match_finding, known.values())):
        marks = _in_lists(table, listing, vocabulary, tell)
    elif not vocabulary.expected:
        others = (column for column in words.keys() - {listing, clear} if column not in known)
        known |= {column: words[column] for column in sorted(others) if _is_finding(table, column)}
    named = {column: vocabulary.name(word) for column, word in known.items()}
    bare = [column for column in named if not label_of(table.headings[column])]
    columns = table.by_name(named, preferred=bare)
    marks |= _in_columns(table, columns, clear, tell)
    return Marks(marks, {listing, clear, *columns.values()})


def _in_lists(
    table: Table, column: int, vocabulary: Vocabulary, tell: Tell
) -> dict[str, NDArray[np.float64]]:
    """Read NIH's `Effusion|Mass` or PadChest's `['mass', 'kyphosis']`. The unlisted are absent."""
    codes, lists = pd.factorize(table.text(column))
    listed_in: dict[str, list[int]] = {}
    unlabelled = np.zeros(len(lists), bool)
    for code, listed in enumerate(lists):
        terms = [term.strip(" []'\"") for term in re.split(r"[|,;]", listed) if spelling_key(term)]
        keys = set(map(spelling_key, terms))
        unlabelled[code] = listed in BLANKS or bool(keys and keys <= _NO_LABEL_KEYS)
        for term in () if unlabelled[code] else terms:
            listed_in.setdefault(term, []).append(code)
    present: dict[str, list[int]] = {}
    broadened = []
    for term, found in listed_in.items():
        if spelling_key(term) in (*NO_FINDING_KEYS, *_NO_LABEL_KEYS):
            continue
        broader = [name for name, kinds in _KINDS_OF.items() if term.casefold() in kinds]
        if broader:
            broadened.append(f"{term} as {' and '.join(broader)}")
        elif fault := _fault_in(term, vocabulary, len(present)):
            table.check(np.isin(codes, found), column, f"and {term[:_LONGEST_TERM]!r} {fault}")
        own = [term] if vocabulary.knows(term) or not broader else []
        for word in (*broader, *own):
            present.setdefault(vocabulary.name(word), []).extend(found)
    if broadened:
        tell(f"{table.name}: counted {some_of(broadened, 20)}.")
    # Labels in NIH's terms alone speak of all of NIH's findings, though a rare one is not listed.
    if all(map(match_finding, present)):
        present = {vocabulary.name(name): [] for name in NIH_NAMES} | present
    every = np.arange(len(lists))
    return {
        name: np.where(unlabelled, np.nan, np.isin(every, found))[codes]
        for name, found in present.items()
    }


def _fault_in(term: str, vocabulary: Vocabulary, findings_so_far: int) -> str | None:
    if meant := vocabulary.misspelled(term):
        return f"looks like a misspelling of {meant}. Correct it."
    if len(term) > _LONGEST_TERM or not any(map(str.isalpha, term)):
        return "is not a finding's name. List findings as in `Effusion|Mass`."
    if findings_so_far >= _MOST_TERMS:
        return f"is past the limit of {_MOST_TERMS} findings. Is this free text?"
    return None


def _in_columns(
    table: Table, columns: dict[str, int], clear_column: int | None, tell: Tell
) -> dict[str, NDArray[np.float64]]:
    if not columns:
        return {}
    marks = np.stack([marks_in(table, column) for column in columns.values()])
    blank, clear = np.isnan(marks), marks_in(table, clear_column) == 1
    if blank.any():
        blanks = counted(int(blank.sum()), "blank label")
        if _is_chexperts(table, clear_column):
            marks[blank] = 0
            tell(f"{table.name} has CheXpert's layout: counted {blanks} as absent.")
        else:
            marks[blank & clear] = 0
            unless = ", or as absent where `No Finding` is 1" if (blank & clear).any() else ""
            tell(f"{table.name}: counted {blanks} as not labelled{unless}. Write 0 for absent.")
    if unsure := int(np.count_nonzero(marks == _UNSURE)):
        tell(f"{table.name}: counted {counted(unsure, 'label')} of -1 (unsure) as not labelled.")
    return dict(zip(columns, np.where(marks == _UNSURE, np.nan, marks), strict=True))


def _is_chexperts(table: Table, clear_column: int | None) -> bool:
    """CheXpert's labeller, which MIMIC-CXR used too, leaves blank what a report omits."""
    keys = set(map(spelling_key, table.headings))
    return (
        "frontallateral" in keys
        or (clear_column is not None and len(keys & CHEXPERT_KEYS) > 1)
        or bool(table.text(table.film_column()).str.contains(_CHEXPERT_FILM).all())
    )


def marks_in(table: Table, column: int | None) -> NDArray[np.float64]:
    """Return a column's labels: 1, 0, -1 for unsure, or NaN."""
    values = table.mapped(column, _mark).to_numpy(np.float64)
    if column is not None:
        table.check(np.isinf(values), column, "but a label is 1, 0, -1 for unsure, or blank.")
    return values


def _mark(text: str) -> float:
    """Return 1, 0, -1, NaN for a blank, or infinity for what is no label."""
    return _MARKS.get(re.sub(r"[.,]0+(e\+?0+)?$", "", text.casefold()), np.inf)


def _is_finding(table: Table, column: int) -> bool:
    """Whether a column of unknown name holds only labels, and at least one that is present."""
    heading = table.headings[column]
    # An export of cases has the model's own answers beside the labels.
    if probability_of(heading) or heading.endswith("_call"):
        return False
    cells = table.cells[column].dropna().unique()
    if spelling_key(heading) in _NOT_FINDINGS or len(cells) > len(_MARKS):
        return False
    marks = [_mark(str(cell).strip()) for cell in cells]
    return 1 in marks and np.inf not in marks
