"""Moved to uqcxr.presentation.wording."""

from uqcxr.presentation.wording import percent

__all__ = ["percent"]
