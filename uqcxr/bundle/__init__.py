"""A folder that holds all that belongs to one set of weights."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from uqcxr.bundle.fitted import Fitted
from uqcxr.errors import BundleError
from uqcxr.findings import FINDINGS, finding_named
from uqcxr.models.spec import MemberSpec
from uqcxr.paths import DEFAULT_BUNDLE, replacing

if TYPE_CHECKING:
    from uqcxr.bundle.outputs import Outputs

FORMAT = 1
MANIFEST = "manifest.json"
FITTED = "fitted.json"
GATE = "gate.safetensors"
PATIENTS = "patients.json"

_FileName = Annotated[str, StringConstraints(pattern=r"^(\w[\w.+-]*/)*\w[\w.+-]*$")]
_Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Manifest(BaseModel):
    """What a bundle holds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT
    findings: tuple[str, ...] = FINDINGS
    members: tuple[MemberSpec, ...] = Field(min_length=1)
    training: dict[str, Any] = {}
    """Where the weights came from: `data`, and for each member its recipe and history."""
    files: dict[_FileName, _Digest] = {}


def weights_file(member: MemberSpec) -> str:
    return f"members/{member.name}.safetensors"


class Bundle:
    """An opened bundle. Each file is checked against the manifest's SHA-256 as it is read."""

    def __init__(self, folder: str | Path | None = None) -> None:
        """Open `folder`, or else the one in UQCXR_BUNDLE, or else the default bundle."""
        self.folder = Path(folder or os.environ.get("UQCXR_BUNDLE") or DEFAULT_BUNDLE)
        self.manifest = _read_manifest(self.folder)
        self.members = self.manifest.members
        self.findings = tuple(map(finding_named, self.manifest.findings))
        self.finding_names = tuple(finding.name for finding in self.findings)

    @classmethod
    def write(
        cls,
        folder: Path,
        members: Sequence[MemberSpec],
        training: Mapping[str, Any],
        files: Mapping[str, bytes],
    ) -> "Bundle":
        """Make `folder` hold exactly this. If killed midway, it still opens as it was before.

        A file's name on disk includes its hash, so nothing is overwritten but the manifest, last.
        """
        before = _read_manifest(folder).files if (folder / MANIFEST).exists() else {}
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())}
        manifest = Manifest(members=tuple(members), training=dict(training), files=digests)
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
        return self.write(to or self.folder, self.members, self.manifest.training, kept | given)

    def __contains__(self, name: str) -> bool:
        return name in self.manifest.files

    def read(self, name: str) -> bytes:
        if name not in self:
            raise BundleError(f"The bundle at {self.folder} holds no {name}.")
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
        return _short_hash([*map(self.member_id, self.members), *fitted])

    def member_id(self, member: MemberSpec) -> str:
        return _short_hash(
            [member.model_dump_json(), self.manifest.files.get(weights_file(member))]
        )

    @cached_property
    def fitted(self) -> Fitted:
        """Calibration, thresholds and triage."""
        if FITTED not in self:
            raise BundleError(
                f"The bundle at {self.folder} is not calibrated, so it gives no answers. Run: "
                f"uqcxr calibrate --bundle {self.folder} --data FOLDER"
            )
        return Fitted.model_validate_json(self.read(FITTED))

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
        manifest = Manifest.model_validate(stated)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise _damaged(folder, f"{MANIFEST}, {place}: {fault['msg']}") from error
    if manifest.findings != FINDINGS:
        raise _damaged(folder, f"{MANIFEST} does not list NIH's 14 findings in order")
    return manifest


def _name_on_disk(name: str, digest: str) -> str:
    path = PurePosixPath(name)
    return str(path.with_suffix(f".{digest[:8]}{path.suffix}"))


def _short_hash(parts: Sequence[str | None]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"The bundle at {folder} is damaged: {cause}. Copy or install it again.")
