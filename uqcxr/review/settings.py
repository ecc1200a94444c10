"""What a site chooses, from settings.toml in the data folder."""

import ipaddress
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    IPvAnyNetwork,
    StrictBool,
    ValidationError,
    model_validator,
)

from uqcxr.errors import BundleError, UqcxrError
from uqcxr.findings import Finding, finding_named, match_finding, spelling_key
from uqcxr.paths import data_folder

if TYPE_CHECKING:
    from uqcxr.bundle import Bundle
    from uqcxr.inference.analyzer import Analyzer

_in_use: dict[Path, "Settings"] = {}


class SettingsError(UqcxrError):
    """The settings file, or a flag that overrides it, cannot be used."""


def ae_title(text: str) -> str:
    """PS3.5 6.2: printable ASCII without a backslash, and spaces at either end do not count."""
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip(" ")):
        raise ValueError("an AE title has 1 to 16 ASCII characters, and no backslash")
    return text.strip(" ")


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


_Title = Annotated[str, AfterValidator(ae_title)]
_Port = Annotated[int, Field(ge=1, le=65535, strict=True)]
_Count = Annotated[int, Field(ge=1, le=100_000, strict=True)]
_Path = Annotated[Path, AfterValidator(lambda path: data_folder() / path.expanduser())]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Sender(_Section):
    """Who may send films, written as AE@ADDRESS or AE@NETWORK."""

    title: _Title
    network: IPvAnyNetwork

    @model_validator(mode="before")
    @classmethod
    def _parsed(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        title, _, network = value.rpartition("@")
        try:
            return {
                "title": ae_title(title),
                "network": ipaddress.ip_network(network, strict=False),
            }
        except ValueError:
            raise ValueError("write a sender as PACS@10.0.0.5 or PACS@10.0.0.0/24") from None


class Destination(_Section):
    """Where results go, written as AE@HOST:PORT."""

    title: _Title
    host: str
    port: _Port

    @model_validator(mode="before")
    @classmethod
    def _parsed(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not (parts := re.fullmatch(r"(.+)@(?:([\w.-]+)|\[([\w:.]+)\]):([0-9]{1,5})", value)):
            raise ValueError("write a destination as AE@HOST:PORT, such as PACS@127.0.0.1:4242")
        return {"title": parts[1], "host": parts[2] or parts[3], "port": int(parts[4])}


class Tls(_Section):
    """PEM files. A peer must show a certificate that `trusted` vouches for."""

    certificate: _Path
    key: _Path
    trusted: _Path


class Dicom(_Section):
    port: _Port | None = None
    host: IPvAnyAddress = ipaddress.ip_address("127.0.0.1")
    title: _Title = "UQCXR"
    senders: tuple[Sender, ...] = ()
    send_to: tuple[Destination, ...] = ()
    tls: Tls | None = None

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.port and not (self.host.is_loopback or self.senders):
            raise ValueError("beyond loopback, list who may send in `senders`")
        if len({each.title for each in self.send_to}) < len(self.send_to):
            raise ValueError("each destination needs an AE title of its own")
        return self


class Findings(_Section):
    own: tuple[Annotated[Finding, BeforeValidator(_named)], ...] = ()
    """Those that readers can mark and the model lacks."""
    urgent: tuple[str, ...] | None = None
    """The whole list, of the model's and the site's own. None leaves each as it is."""

    @model_validator(mode="after")
    def _are_distinct(self) -> Self:
        keys = [spelling_key(each.name) for each in self.own]
        if len(set(keys)) < len(keys) or not all(keys):
            raise ValueError("each of the site's own findings needs a name of its own")
        if any(len(each.name) > 64 or not each.name.isprintable() for each in self.own):
            raise ValueError("a finding's name is one line of at most 64 characters")
        return self


class Settings(_Section):
    silent: StrictBool = False
    folders: tuple[_Path, ...] = ()
    keep_films_days: _Count | None = None
    purge_unread: StrictBool = False
    quiet_minutes: _Count = 120
    organisation: str = Field(default="Not stated", pattern=r"^[^\\\x00-\x1f]{1,64}$")
    dicom: Dicom = Dicom()
    findings: Findings = Findings()

    @property
    def receives(self) -> bool:
        return bool(self.dicom.port or self.folders)

    @property
    def destinations(self) -> tuple[Destination, ...]:
        return () if self.silent else self.dicom.send_to

    def offered(self, scored: Sequence[Finding]) -> tuple[Finding, ...]:
        """Return what a reader can mark: a bundle's findings, then the site's own."""
        return (*scored, *(it for it in self.findings.own if not match_finding(it.name, scored)))

    def urgent_among(self, names: Iterable[str], scored: Sequence[Finding] = ()) -> set[str]:
        """Return those of these findings that somebody must be told of."""
        known = {finding.name: finding for finding in self.offered(scored)}
        findings = {name: known.get(name) or finding_named(name) for name in names}
        if (urgent := self.findings.urgent) is None:
            return {name for name, finding in findings.items() if finding.tier == "critical"}
        return {
            name for name, it in findings.items() if any(match_finding(u, [it]) for u in urgent)
        }

    def applied_to(self, bundle: "Bundle") -> "Bundle":
        """Return the bundle with the site's urgent findings."""
        if (urgent := self.findings.urgent) is None:
            return bundle
        own = self.offered(bundle.findings)[len(bundle.findings) :]
        try:
            return bundle.with_urgent(name for name in urgent if not match_finding(name, own))
        except BundleError as error:
            raise SettingsError(f"{settings_file()}: findings.urgent: {error}") from None


def settings_file() -> Path:
    return data_folder() / "settings.toml"


def site_settings() -> Settings:
    """Return the settings as they were when this process first asked."""
    return _in_use.get(settings_file()) or load_settings()


def site_analyzer(folder: Path | None) -> "Analyzer":
    """Load a bundle with the site's urgent findings."""
    from uqcxr.bundle import Bundle
    from uqcxr.inference.analyzer import Analyzer

    return Analyzer(site_settings().applied_to(Bundle(folder)))


def load_settings(**flags: Any) -> Settings:
    """Read the file, if any, for this process. A flag that is not None overrides it."""
    path = settings_file()
    try:
        stated = tomllib.loads(path.read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        stated = {}
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None
    try:
        _in_use[path] = Settings.model_validate(_overridden(stated, flags))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(part for part in first["loc"] if isinstance(part, str))
        fault = first["msg"].removeprefix("Value error, ")
        fault = "there is no such setting" if first["type"] == "extra_forbidden" else fault
        is_flag = _overridden({}, flags) not in ({}, {"dicom": {}})
        where = " or ".join([str(path)] * bool(stated) + ["the command's flags"] * is_flag)
        raise SettingsError(f"In {where}, {place}: {fault}.") from None
    return _in_use[path]


def _overridden(stated: Any, flags: Any) -> Any:
    if not (isinstance(flags, dict) and isinstance(stated, dict)):
        return stated if isinstance(flags, dict) else flags
    given = {name: value for name, value in flags.items() if value is not None}
    return stated | {name: _overridden(stated.get(name, {}), it) for name, it in given.items()}
