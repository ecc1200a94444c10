"""Putting members from several bundles into one."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from uqcxr.bundle import ANATOMY, ENCODER, PATIENTS, Bundle, weights_file
from uqcxr.bundle.patients import NIH_TRAIN, packed_patients
from uqcxr.errors import BundleError


def pool_members(
    bundles: Sequence[Bundle],
    folder: Path,
    *,
    names: Collection[str] | None = None,
    selection: dict[str, Any] | None = None,
    patients: bytes | None = None,
) -> Bundle:
    """Write the members, or the named ones, as one bundle that is not yet calibrated.

    Without a file of `patients`, it lists those of all the bundles.
    """
    held = [(bundle, member) for bundle in bundles for member in bundle.members]
    every_name = [member.name for _, member in held]
    if repeated := {name for name in every_name if every_name.count(name) > 1}:
        raise BundleError(f"More than one member is named {', '.join(sorted(repeated))}.")
    patients = patients or _joined_patients(bundles)
    held = [pair for pair in held if names is None or pair[1].name in names]
    files = {weights_file(member): bundle.read(weights_file(member)) for bundle, member in held}
    if patients:
        files[PATIENTS] = patients
    headed = [bundle for bundle, member in held if member.kind == "head"]
    if len({each.manifest.files[ENCODER] for each in headed}) > 1:
        raise BundleError("These heads were trained on different backbones.")
    if headed:
        files[ENCODER] = headed[0].read(ENCODER)
    # The last is the newest: it saw the most films, and its anatomy suits its members.
    last = bundles[-1].manifest
    outliner = next((each for each in reversed(bundles) if each.manifest.anatomy), None)
    if outliner:
        files[ANATOMY] = outliner.read(ANATOMY)
    training = {
        "source": last.training.get("source"),
        "data": last.training.get("data"),
        "members": {
            member.name: bundle.manifest.training.get("members", {}).get(member.name, {})
            for bundle, member in held
        },
        "anatomy": outliner and outliner.manifest.training.get("anatomy"),
        "selection": selection,
    }
    return Bundle.write(
        folder,
        [member for _, member in held],
        {key: value for key, value in training.items() if value is not None},
        files,
        findings=list({each.name: each for bundle in bundles for each in bundle.findings}.values()),
        anatomy=outliner.manifest.anatomy if outliner else None,
        encoder=headed[0].manifest.encoder if headed else None,
    )


def _joined_patients(bundles: Sequence[Bundle]) -> bytes | None:
    """Return each split's patients over all the bundles, none of whom may be in two."""
    splits: dict[str, set[str]] = {}
    for bundle in bundles:
        for split, patients in bundle.patients.items():
            splits.setdefault(split, set()).update(patients)
    own = [patients for split, patients in splits.items() if split != NIH_TRAIN]
    overlapping = sum(map(len, own)) > len(set().union(*own))
    if overlapping or len({bool(bundle.patients) for bundle in bundles}) > 1:
        raise BundleError("These members were trained on different splits of the patients.")
    return packed_patients(splits) if splits else None
