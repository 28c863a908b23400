"""A back end's stages. Each makes the next file from the last, which `build --keep` leaves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from .tool import Clang


class Stages:
    def __init__(self, clang: Clang, first: Path) -> None:
        self.clang = clang
        self.last = first

    @property
    def text(self) -> str:
        return self.last.read_text("utf-8", "replace")

    def edit(self, name: str, change: Callable[[str], str]) -> None:
        changed = change(self.text)
        self.last = self.last.with_name(name)
        self.last.write_bytes(changed.encode())

    def run(self, name: str, arguments: Sequence[str], tool: str = "clang") -> None:
        self.clang.run([*arguments, self.last.name, "-o", name], self.last.parent, tool)
        self.last = self.last.with_name(name)
