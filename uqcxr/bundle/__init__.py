"""A folder that holds all that belongs to one set of weights.

Beside the manifest lie members/NAME.safetensors, anatomy.safetensors, gate.safetensors,
fitted.json, patients.json, outputs/SET/ and aggregates/; with heads or imported models, also
encoder.safetensors.
"""

import copy
import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.bundle.fitted import Fitted
from uqcxr.bundle.manifest import (
    ANATOMY,
    ENCODER,
    FITTED,
    GATE,
    MANIFEST,
    PATIENTS,
    Manifest,
    digests_of,
    read_file,
    read_manifest,
    weights_file,
    write_folder,
)
from uqcxr.errors import BundleError
from uqcxr.findings import NIH_FINDINGS, Finding, finding_named, match_finding
from uqcxr.models.callables import Function
from uqcxr.models.runtime import StoredNetwork
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.paths import DEFAULT_BUNDLE

if TYPE_CHECKING:
    from uqcxr.bundle.outputs import Outputs

__all__ = [
    "ANATOMY",
    "ENCODER",
    "FITTED",
    "GATE",
    "MANIFEST",
    "PATIENTS",
    "Bundle",
    "outputs_files",
    "weights_file",
]


class Bundle:
    """An opened bundle. Each file is checked against the manifest's SHA-256 as it is read."""

    def __init__(
        self, folder: str | Path | None = None, functions: Mapping[str, Function] | None = None
    ) -> None:
        """Open `folder`, or else the one in UQCXR_BUNDLE, or else the default bundle.

        `functions` are the members that are Python callables, which no folder can hold, by name.
        """
        self.folder = Path(folder or os.environ.get("UQCXR_BUNDLE") or DEFAULT_BUNDLE)
        self.manifest = read_manifest(self.folder)
        self.functions = dict(functions or {})
        self._unwritten: dict[str, bytes] = {}
        self.members = self.manifest.members
        self.finding_names = tuple(finding.name for finding in self.findings)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.manifest.findings

    @classmethod
    def write(
        cls,
        folder: Path,
        members: Sequence[MemberSpec],
        training: Mapping[str, Any],
        files: Mapping[str, bytes],
        *,
        findings: Sequence[Finding] | None = None,
        anatomy: AnatomySpec | None = None,
        encoder: MemberSpec | None = None,
    ) -> "Bundle":
        """Make `folder` hold exactly this. Without `findings`, they are the members' outputs."""
        names = dict.fromkeys(name for member in members for name in member.outputs if name)
        manifest = Manifest(
            findings=tuple(findings or map(finding_named, names)),
            members=tuple(members),
            anatomy=anatomy,
            encoder=encoder,
            training=dict(training),
        )
        write_folder(folder, manifest, files)
        return cls(folder)

    def changed(self, files: Mapping[str, bytes | None], *, to: Path | None = None) -> "Bundle":
        """Add, replace or (with None) drop files, in place or in a copy at `to`."""
        kept = {name: self.read(name) for name in self.manifest.files if name not in files}
        given = {name: data for name, data in files.items() if data is not None}
        write_folder(to or self.folder, self.manifest, kept | given)
        return Bundle(to or self.folder, self.functions)

    def restated(self, **fields: object) -> "Bundle":
        """Return this bundle with other fields in its manifest. Nothing is written."""
        other = copy.copy(self)
        other.manifest = self.manifest.model_copy(update=fields)
        for cached in ("id", "fitted"):
            vars(other).pop(cached, None)
        return other

    def holding(self, files: Mapping[str, bytes]) -> "Bundle":
        """Return this bundle with more files, which stay in memory until it is `changed`."""
        other = self.restated(files=self.manifest.files | digests_of(files))
        other._unwritten = self._unwritten | dict(files)
        return other

    def findings_named(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the findings that a user's names mean."""
        matched = {name: match_finding(name, self.findings) for name in names}
        if unknown := [name for name, finding in matched.items() if finding is None]:
            raise BundleError(
                f"{unknown[0]!r} is none of the bundle's findings: {', '.join(self.finding_names)}."
            )
        return tuple(filter(None, matched.values()))

    def with_urgent(self, names: Iterable[str]) -> "Bundle":
        """Return this bundle with these findings, and no others, in the critical tier."""
        tiers = dict.fromkeys(self.findings_named(names), "critical")
        return self.restated(
            findings=tuple(
                each.model_copy(update={"tier": tiers.get(each.name, "actionable")})
                for each in self.findings
            )
        )

    def __contains__(self, name: str) -> bool:
        return name in self.manifest.files

    def read(self, name: str) -> bytes:
        if name not in self:
            raise BundleError(f"The bundle at {self.folder} holds no {name}.")
        if name in self._unwritten:
            return self._unwritten[name]
        return read_file(self.folder, name, self.manifest.files[name])

    @cached_property
    def id(self) -> str:
        """Changes with anything that could change an answer, and with nothing else."""
        fitted = [self.manifest.files.get(name) for name in (FITTED, GATE)]
        # What format 1 lacks counts only where a bundle has it, so that those keep their ids.
        shared = [each.id for each in (self.stored_anatomy, self.stored_encoder) if each]
        own = self.findings if self.findings != NIH_FINDINGS else ()
        findings = [each.model_dump_json(exclude_defaults=True) for each in own]
        return _short_hash([*map(self.member_id, self.members), *fitted, *shared, *findings])

    def member_id(self, member: MemberSpec) -> str:
        return self._stored(member, weights_file(member)).id

    @property
    def stored_members(self) -> list[StoredNetwork]:
        return [self._stored(spec, weights_file(spec)) for spec in self.members]

    @property
    def stored_anatomy(self) -> StoredNetwork | None:
        return self._stored(spec, ANATOMY) if (spec := self.manifest.anatomy) else None

    @property
    def stored_encoder(self) -> StoredNetwork | None:
        return self._stored(spec, ENCODER) if (spec := self.manifest.encoder) else None

    def _stored(self, spec: MemberSpec | AnatomySpec, file: str) -> StoredNetwork:
        key = _short_hash([spec.model_dump_json(), self.manifest.files.get(file)])
        return StoredNetwork(spec, key, partial(self.read, file))

    @property
    def has_maps(self) -> bool:
        return any(member.has_maps for member in self.members)

    def pooled_head(self, member: MemberSpec) -> NDArray[np.float32]:
        """Return the weights of a member's pooled head, (finding, channel)."""
        head = safetensors.numpy.load(self.read(weights_file(member)))["head.weight"]
        return member.arrange(head, self.finding_names)

    @property
    def is_calibrated(self) -> bool:
        return FITTED in self

    @cached_property
    def fitted(self) -> Fitted:
        """Calibration, thresholds and triage."""
        if not self.is_calibrated:
            raise BundleError(
                f"The bundle at {self.folder} is not calibrated, so it gives no answers. Run: "
                f"uqcxr calibrate --bundle {self.folder} --data FOLDER"
            )
        return Fitted.model_validate(json.loads(self.read(FITTED)) | {"findings": self.findings})

    @cached_property
    def patients(self) -> dict[str, list[str]]:
        """The patient IDs of each split; empty for imported weights."""
        return json.loads(self.read(PATIENTS)) if PATIENTS in self else {}

    @property
    def output_names(self) -> list[str]:
        """The sets of films whose outputs it holds, such as val, test and openi."""
        names = (PurePosixPath(name).parts for name in self.manifest.files)
        return sorted({parts[1] for parts in names if parts[0] == "outputs"})

    def outputs(self, name: str) -> "Outputs":
        # Analysis never needs pandas, which is slow to import.
        from uqcxr.bundle.outputs import Outputs

        if name not in self.output_names:
            raise BundleError(f"The bundle at {self.folder} holds no outputs on {name}.")
        folder = f"outputs/{name}/"
        files = [file for file in self.manifest.files if file.startswith(folder)]
        return Outputs.from_files({file.removeprefix(folder): self.read(file) for file in files})


def outputs_files(name: str, outputs: "Outputs") -> dict[str, bytes]:
    """Return the files under which a bundle keeps its outputs on one set of films."""
    return {f"outputs/{name}/{file}": data for file, data in outputs.to_files().items()}


def _short_hash(parts: Sequence[str | None]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
