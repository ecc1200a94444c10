"""The About page's parts: the bundle's model card, and the texts that ship with the product."""

from functools import cache

from uqcxr.evidence.card import model_card
from uqcxr.paths import ASSETS
from uqcxr.ui import shell
from uqcxr.ui.evidence.sources import stored_source


@cache
def card() -> str:
    bundle = shell.bundle()
    return model_card(bundle, stored_source("test") if "test" in bundle.output_names else None)


def shipped_text(name: str) -> str:
    return (ASSETS / "evidence" / f"{name}.md").read_text(encoding="utf-8")
