"""Putting members from several bundles into one."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from uqcxr.bundle import PATIENTS, Bundle, weights_file
from uqcxr.errors import BundleError


def pool_members(
    bundles: Sequence[Bundle],
    folder: Path,
    *,
    names: Collection[str] | None = None,
    selection: dict[str, Any] | None = None,
) -> Bundle:
    """Write the members, or the named ones, as one bundle that is not yet calibrated."""
    held = [(bundle, member) for bundle in bundles for member in bundle.members]
    every_name = [member.name for _, member in held]
    if repeated := {name for name in every_name if every_name.count(name) > 1}:
        raise BundleError(f"More than one member is named {', '.join(sorted(repeated))}.")
    if any(bundle.patients != bundles[0].patients for bundle in bundles):
        raise BundleError("These members were trained on different splits of the patients.")
    held = [pair for pair in held if names is None or pair[1].name in names]
    files = {weights_file(member): bundle.read(weights_file(member)) for bundle, member in held}
    if bundles[0].patients:
        files[PATIENTS] = json.dumps(bundles[0].patients).encode()
    training = {
        "data": bundles[0].manifest.training.get("data"),
        "members": {
            member.name: bundle.manifest.training.get("members", {}).get(member.name, {})
            for bundle, member in held
        },
        "selection": selection,
    }
    stated = {key: value for key, value in training.items() if value is not None}
    return Bundle.write(folder, [member for _, member in held], stated, files)
