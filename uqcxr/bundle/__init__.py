"""A folder that holds all that belongs to one set of weights."""

import copy
import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from uqcxr.bundle.fitted import Fitted
from uqcxr.errors import BundleError
from uqcxr.findings import NIH_FINDINGS, Finding, finding_named, match_finding
from uqcxr.models.runtime import StoredNetwork
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.paths import DEFAULT_BUNDLE, replacing

if TYPE_CHECKING:
    from uqcxr.bundle.outputs import Outputs

FORMAT = 2
MANIFEST = "manifest.json"
FITTED = "fitted.json"
GATE = "gate.safetensors"
ANATOMY = "anatomy.safetensors"
PATIENTS = "patients.json"

_FileName = Annotated[str, StringConstraints(pattern=r"^(\w[\w.+-]*/)*\w[\w.+-]*$")]
_Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Manifest(BaseModel):
    """What a bundle holds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT
    findings: tuple[Finding, ...] = Field(default=NIH_FINDINGS, min_length=1)
    members: tuple[MemberSpec, ...] = Field(min_length=1)
    anatomy: AnatomySpec | None = None
    training: dict[str, Any] = {}
    """Where the weights came from: `data`, and for each member its recipe and history."""
    files: dict[_FileName, _Digest] = {}

    @field_validator("findings", mode="before")
    @classmethod
    def _from_names(cls, findings: Any) -> Any:
        """Format 1 lists the findings by name alone."""
        if not isinstance(findings, list):
            return findings
        return [finding_named(each) if isinstance(each, str) else each for each in findings]

    @model_validator(mode="after")
    def _members_fit(self) -> Self:
        names = [finding.name for finding in self.findings]
        learned = {finding for member in self.members for finding in member.findings}
        if len(set(names)) < len(names) or not learned <= set(names):
            raise ValueError("findings must list each of the members' findings once")
        return self


def weights_file(member: MemberSpec) -> str:
    return f"members/{member.name}.safetensors"


class Bundle:
    """An opened bundle. Each file is checked against the manifest's SHA-256 as it is read."""

    def __init__(self, folder: str | Path | None = None) -> None:
        """Open `folder`, or else the one in UQCXR_BUNDLE, or else the default bundle."""
        self.folder = Path(folder or os.environ.get("UQCXR_BUNDLE") or DEFAULT_BUNDLE)
        self.manifest = _read_manifest(self.folder)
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
    ) -> "Bundle":
        """Make `folder` hold exactly this. If killed midway, it still opens as it was before.

        A file's name on disk includes its hash, so nothing is overwritten but the manifest, last.
        Without `findings`, they are the members' outputs.
        """
        before = _read_manifest(folder).files if (folder / MANIFEST).exists() else {}
        digests = _digests(files)
        names = dict.fromkeys(name for member in members for name in member.outputs)
        manifest = Manifest(
            findings=tuple(findings or map(finding_named, names)),
            members=tuple(members),
            anatomy=anatomy,
            training=dict(training),
            files=digests,
        )
        # A calibrated bundle lists a site's films and patients.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, data in files.items():
            with replacing(folder / _name_on_disk(name, digests[name])) as temporary:
                temporary.write_bytes(data)
        with replacing(folder / MANIFEST) as temporary:
            temporary.write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        for name, digest in before.items() - digests.items():
            (folder / _name_on_disk(name, digest)).unlink(missing_ok=True)
        return cls(folder)

    def changed(self, files: Mapping[str, bytes | None], *, to: Path | None = None) -> "Bundle":
        """Add, replace or (with None) drop files, in place or in a copy at `to`."""
        kept = {name: self.read(name) for name in self.manifest.files if name not in files}
        given = {name: data for name, data in files.items() if data is not None}
        stated = self.manifest
        return self.write(
            to or self.folder,
            self.members,
            stated.training,
            kept | given,
            findings=stated.findings,
            anatomy=stated.anatomy,
        )

    def restated(self, **fields: object) -> "Bundle":
        """Return this bundle with other fields in its manifest. Nothing is written."""
        other = copy.copy(self)
        other.manifest = self.manifest.model_copy(update=fields)
        for cached in ("id", "fitted"):
            vars(other).pop(cached, None)
        return other

    def holding(self, files: Mapping[str, bytes]) -> "Bundle":
        """Return this bundle with more files, which stay in memory until it is `changed`."""
        other = self.restated(files=self.manifest.files | _digests(files))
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
        path = self.folder / _name_on_disk(name, self.manifest.files[name])
        try:
            data = path.read_bytes()
        except OSError as error:
            raise _damaged(self.folder, f"{path.name}: {error.strerror}") from error
        if hashlib.sha256(data).hexdigest() != self.manifest.files[name]:
            raise _damaged(self.folder, f"{path.name} does not match its checksum")
        return data

    @cached_property
    def id(self) -> str:
        """Changes with anything that could change an answer, and with nothing else."""
        fitted = [self.manifest.files.get(name) for name in (FITTED, GATE)]
        # What format 1 lacks counts only where a bundle has it, so that those keep their ids.
        anatomy = [self.stored_anatomy.id] if self.stored_anatomy else []
        findings = [repr(self.findings)] if self.findings != NIH_FINDINGS else []
        return _short_hash([*map(self.member_id, self.members), *fitted, *anatomy, *findings])

    def member_id(self, member: MemberSpec) -> str:
        return _short_hash(
            [member.model_dump_json(), self.manifest.files.get(weights_file(member))]
        )

    @property
    def stored_members(self) -> list[StoredNetwork]:
        return [
            StoredNetwork(spec, self.member_id(spec), partial(self.read, weights_file(spec)))
            for spec in self.members
        ]

    @property
    def stored_anatomy(self) -> StoredNetwork | None:
        if (spec := self.manifest.anatomy) is None:
            return None
        key = _short_hash([spec.model_dump_json(), self.manifest.files.get(ANATOMY)])
        return StoredNetwork(spec, key, partial(self.read, ANATOMY))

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
        from uqcxr.bundle.outputs import (
            Outputs,  # Analysis never needs pandas, which is slow to import.
        )

        if name not in self.output_names:
            raise BundleError(f"The bundle at {self.folder} holds no outputs on {name}.")
        folder = f"outputs/{name}/"
        files = [file for file in self.manifest.files if file.startswith(folder)]
        return Outputs.from_files({file.removeprefix(folder): self.read(file) for file in files})


def outputs_files(name: str, outputs: "Outputs") -> dict[str, bytes]:
    """Return the files under which a bundle keeps its outputs on one set of films."""
    return {f"outputs/{name}/{file}": data for file, data in outputs.to_files().items()}


def _read_manifest(folder: Path) -> Manifest:
    try:
        stated = json.loads((folder / MANIFEST).read_bytes())
    except OSError as error:
        raise BundleError(f"No bundle at {folder}: {MANIFEST}: {error.strerror}.") from error
    except ValueError as error:
        raise _damaged(folder, f"{MANIFEST} is not JSON") from error
    version = stated.get("format") if isinstance(stated, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise BundleError(
            f"The bundle at {folder} has format {version}, and this uqcxr reads up to {FORMAT}. "
            "Upgrade uqcxr."
        )
    try:
        return Manifest.model_validate(stated)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise _damaged(folder, f"{MANIFEST}, {place}: {fault['msg']}") from error


def _digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())}


def _name_on_disk(name: str, digest: str) -> str:
    path = PurePosixPath(name)
    return str(path.with_suffix(f".{digest[:8]}{path.suffix}"))


def _short_hash(parts: Sequence[str | None]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"The bundle at {folder} is damaged: {cause}. Copy or install it again.")
