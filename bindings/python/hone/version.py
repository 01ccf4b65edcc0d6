"""The version of the installed package."""

from .program import NATIVE

__version__ = (NATIVE / "share/hone/VERSION").read_text("utf-8").strip()
