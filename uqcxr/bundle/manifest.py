"""A bundle on disk: its manifest, and files that are named and checked by their hashes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from uqcxr.errors import BundleError
from uqcxr.findings import NIH_FINDINGS, Finding, finding_named
from uqcxr.models.spec import AnatomySpec, MemberSpec
from uqcxr.paths import replacing

FORMAT = 2
MANIFEST = "manifest.json"
FITTED = "fitted.json"
GATE = "gate.safetensors"
ANATOMY = "anatomy.safetensors"
ENCODER = "encoder.safetensors"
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
    encoder: MemberSpec | None = Field(default=None, exclude_if=lambda value: value is None)
    """A network that gives the features for heads and for the gate, in place of a member."""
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
        if self.encoder is None and any(member.kind == "head" for member in self.members):
            raise ValueError("heads need an encoder")
        return self


def weights_file(member: MemberSpec) -> str:
    return f"members/{member.name}.safetensors"


def read_manifest(folder: Path) -> Manifest:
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


def read_file(folder: Path, name: str, digest: str) -> bytes:
    path = folder / _name_on_disk(name, digest)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise _damaged(folder, f"{path.name}: {error.strerror}") from error
    if hashlib.sha256(data).hexdigest() != digest:
        raise _damaged(folder, f"{path.name} does not match its checksum")
    return data


def write_folder(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """Make `folder` hold exactly this. If killed midway, it still opens as it was before.

    A file's name on disk includes its hash, so nothing is overwritten but the manifest, last.
    """
    before = read_manifest(folder).files if (folder / MANIFEST).exists() else {}
    digests = digests_of(files)
    stated = manifest.model_copy(update={"format": FORMAT, "files": digests})
    on_disk = {_name_on_disk(name, digests[name]): data for name, data in files.items()}
    on_disk[MANIFEST] = f"{stated.model_dump_json(indent=1)}\n".encode()
    make_folder(folder)
    for name, data in on_disk.items():
        with replacing(folder / name) as temporary:
            temporary.touch(0o600)
            temporary.write_bytes(data)
    for name, digest in before.items() - digests.items():
        (folder / _name_on_disk(name, digest)).unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """A bundle lists films and patients, so it and its files are for their owner alone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def digests_of(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())}


def _name_on_disk(name: str, digest: str) -> str:
    path = PurePosixPath(name)
    return str(path.with_suffix(f".{digest[:8]}{path.suffix}"))


def _damaged(folder: Path, cause: str) -> BundleError:
    return BundleError(f"The bundle at {folder} is damaged: {cause}. Copy or install it again.")
