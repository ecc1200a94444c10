"""What another model's labels mean here."""

from collections.abc import Sequence

from uqcxr.datasets.vocabulary import NO_FINDING_KEYS, Vocabulary
from uqcxr.errors import BundleError
from uqcxr.findings import NIH_NAMES, Finding, finding_named, spelling_key
from uqcxr.models.spec import MemberSpec


def output_names(labels: Sequence[str]) -> tuple[str, ...]:
    """Return each label's finding. A blank label, or one that means no finding, gives a blank."""
    vocabulary = Vocabulary()
    names = tuple(
        "" if spelling_key(label) in ("", *NO_FINDING_KEYS) else vocabulary.name(label)
        for label in labels
    )
    if not any(names):
        raise BundleError("No label names a finding.")
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise BundleError(f"More than one label means {repeated[0]}.")
    return names


def findings_of(members: Sequence[MemberSpec]) -> list[Finding]:
    """Return the members' findings. With any of NIH's come all 14, as programs expect."""
    names = dict.fromkeys(name for member in members for name in member.findings)
    of_nih = NIH_NAMES if names.keys() & NIH_NAMES else ()
    return list(map(finding_named, dict.fromkeys([*of_nih, *names])))
