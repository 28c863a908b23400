"""Reads stores that any release has written, and knows which of their code is faulty.

The loader reads only its own store. The plugin also opens old wheels and bundles, and
those of later releases that have added fields to the current format.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from ..runtime import fit
from ..runtime.digests import text_digest
from ..runtime.errors import DamagedDataError
from ..runtime.find import TextKey, lookup_key
from ..runtime.options import Options
from ..runtime.store import (
    FORMAT_VERSION,
    INDEX_FILE,
    Artifact,
    Declaration,
    Index,
    Launch,
    Listing,
    Requirements,
    StoredProgram,
)

# An artifact with a part that we do not know gets a required feature that ends like this.
# No device has such a feature, so the artifact is never used.
_UNKNOWN = ", which this release does not know"
_POCL_4_OR_LATER = re.compile(r"\bPoCL (?![1-3]\.)")


class AnyIndex(Index):
    """The store of any release, presented in the current format."""

    # True for versions 1 and 2. Their lookup keys cannot be converted, so their programs
    # are listed only under the text that has the headers written in.
    is_converted = False

    def read_fields(self) -> Any:
        fields = super().read_fields()
        if fields["version"] > FORMAT_VERSION:
            raise DamagedDataError(
                f"{self.root / INDEX_FILE} has format version {fields['version']}, and this "
                f"release of setuptools-clkernels reads up to {FORMAT_VERSION}"
            )
        if fields["version"] == FORMAT_VERSION:
            return fields
        self.is_converted = True
        late_names = sorted({name for names in fields.get("late", ()) for name in names})
        names = dict.fromkeys(
            name for names in fields["programs"].values() for name in names
        )
        return {
            **fields,
            "programs": self._convert_listings(names, late_names),
            "late": late_names,
            "folder_marks": fields.get("folder_marks", False),
            "checkout": None,
        }

    def _convert_listings(
        self, names: Collection[str], late_names: Collection[str]
    ) -> dict[str, list[Listing]]:
        listings = defaultdict(list)
        for name in names:
            program = self.program(name)
            by_text = TextKey.of(self.read_text(program.text), late_names)
            for text_key in (TextKey(program.text_key), by_text):
                key, slots = lookup_key(text_key, program.options, late_names)
                # A header may set a late define too, and then the slots do not line up.
                is_aligned = slots == list(program.slots[: len(slots)])
                may_differ = [macro for macro, _ in program.slots] if is_aligned else []
                listings[key].append(Listing(name, slots, may_differ))
        return listings

    def program(self, name: str) -> StoredProgram:
        try:
            stored = json.loads(self.read(name))
            fields = {"slots": [], **_only(StoredProgram._fields, stored)}
            fields["artifacts"] = list(map(_known_artifact_fields, fields["artifacts"]))
            if self.is_converted:
                fields["text_key"] = text_digest(self.read_text(fields["text"]))
                fields["launches"] = name  # they are in the program's own object
            return StoredProgram.from_json(fields)
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedDataError(f"{name} holds no program ({error!r})") from None

    def launches(self, program: StoredProgram) -> list[Launch]:
        if not self.is_converted:
            return super().launches(program)
        stored = json.loads(self.read(program.launches))
        return list(map(Launch.from_json, stored.get("launches", ())))

    def declaration(self, name: str) -> Declaration:
        stored = json.loads(self.read(self.declarations[name]))
        fields = _only(Declaration._fields, stored)
        if self.is_converted:
            default = stored["variants"][Options.of(*stored["options"]).signature]
            text = fields.setdefault("text", self.program(default).text)
            fields["text_key"] = text and text_digest(self.read_text(text))
        return Declaration.from_json(fields)


def unknown_part(artifact: Artifact) -> str | None:
    """Name what a later release put into an artifact, and this release cannot interpret."""
    parts = (name for name in artifact.requires.features if name.endswith(_UNKNOWN))
    return next(parts, "").removesuffix(_UNKNOWN) or None


def is_faulty(artifact: Artifact) -> bool:
    """Tell whether the release that made an artifact is known to get its kind wrong."""
    vendor = artifact.vendor
    if artifact.producer in ("0.1.0", "0.2.0"):
        return True
    if artifact.producer not in ("0.3.0", "0.4.0"):
        return False
    # That release did not note the driver's variables, and was unsound with late defines.
    if artifact.producer == "0.3.0" and (
        vendor in ("host", "intel") or artifact.requires.late
    ):
        return True
    if vendor == "host":
        identity = artifact.requires.identity
        # Both missed the settings in the files of Intel's drivers.
        is_intel = identity.get("platform", "").startswith("Intel")
        # From PoCL 4 on, a binary may report a wrong preferred work-group size.
        is_recent_pocl = _POCL_4_OR_LATER.search(identity.get("platform version", ""))
        return is_intel or bool(is_recent_pocl)
    if vendor == "nvidia":  # their ptxas had a bug for Blackwell
        return int(artifact.requires.architecture.removeprefix("sm_")) >= 100
    return vendor == "spirv"  # a constant pointer lost its offset


def _known_artifact_fields(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the fields that we do not know, and fill in those that the first releases lack."""
    fields = _only(Artifact._fields, stored)
    fields.setdefault("producer", "0.1.0")
    fields.setdefault("from_driver", fields["target"].startswith(("host", "intel")))
    requires = _only(Requirements._fields, stored["requires"])
    fields["requires"] = requires
    unknown = [f"the requirement {n!r}" for n in stored["requires"] if n not in requires]
    if fields["format"] not in ("native", "ptx", "spirv"):
        unknown.append(f"the format {fields['format']!r}")
    elif fit.family_of(Artifact.from_json(fields)) not in fit.RULES:
        unknown.append(f"the target {fields['target']!r}")
    if unknown:
        requires["features"] = {unknown[0] + _UNKNOWN: True}
    return fields


def _only(names: Collection[str], fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in names}
