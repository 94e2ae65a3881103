"""Normalisation and formatting of speaker names."""

import json
import unicodedata

UNKNOWN = "unknown"


def normalise_name(name: object) -> str:
    """Return `name` in Unicode NFC. macOS file names and some keyboards produce decomposed accents."""
    return unicodedata.normalize("NFC", str(name))


def format_speaker(name: str | None) -> str:
    """Format `name` for output: "unknown" for None, and quoted if it is ambiguous or unprintable."""
    if name is None:
        return UNKNOWN
    is_ambiguous = name.strip().casefold().startswith(UNKNOWN) or not name.isprintable()
    return f"speaker {json.dumps(name, ensure_ascii=False)}" if is_ambiguous else name
