"""From Python callables to a calibrated bundle."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from uqcxr.bundle import Bundle, weights_file
from uqcxr.calibration.run import calibrate_bundle
from uqcxr.datasets.folders import read_dataset
from uqcxr.datasets.tables.notices import warn
from uqcxr.errors import BundleError
from uqcxr.inference.analyzer import Analyzer
from uqcxr.models.callables import Function, fingerprint
from uqcxr.models.importing.labels import findings_of, output_names
from uqcxr.models.importing.sources import GREY, plain
from uqcxr.models.spec import MEMBER_NAME, MemberSpec


def from_callables(
    members: Mapping[str, Function],
    *,
    labels: Sequence[str],
    data: str | Path,
    out: str | Path,
    size: int = 224,
    leave_out: Sequence[str] = (),
) -> Analyzer:
    """Calibrate callables on the labelled films in `data`, and write their bundle to `out`.

    Each takes the whole film as float32, (size, size), with 0 for black and 1 for white, and
    returns one log-odds a label. Open the bundle again with `load(out, members=members)`.
    """
    if not members or not all(re.fullmatch(MEMBER_NAME, name) for name in members):
        raise BundleError("Give at least one member, and name each in letters, digits and hyphens.")
    outputs = output_names(labels)
    specs = [
        MemberSpec(
            name=name,
            kind="callable",
            backbone="callable",
            outputs=outputs,
            findings=tuple(filter(None, outputs)),
            has_age=False,
            has_maps=False,
            has_features=False,
            preprocessing=plain(size=size, fit="stretch", **GREY),
        )
        for name in members
    ]
    files = {weights_file(spec): fingerprint(members[spec.name], spec) for spec in specs}
    with TemporaryDirectory() as scratch:
        Bundle.write(Path(scratch), specs, {}, files, findings=findings_of(specs))
        bundle = Bundle(scratch, members)
        calibrated = calibrate_bundle(
            bundle,
            data=read_dataset(Path(data), expected=bundle.findings),
            external={},
            choices={"left_out": bundle.findings_named(leave_out)},
            out=Path(out),
            tell=warn,
        )
    return Analyzer(calibrated.bundle)
