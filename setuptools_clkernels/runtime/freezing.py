"""The entry point by which PyInstaller learns to take this folder's data along."""

from pathlib import Path


def hook_dirs() -> list[str]:
    return [str(Path(__file__).with_name("pyinstaller"))]
