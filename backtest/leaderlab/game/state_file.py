"""A saved learner: versioned JSON with a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

from leaderlab import outputs
from leaderlab.errors import InputError

_FORMAT = "leaderlab online state"
_VERSION = 1


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write(path: outputs.PathLike, content: dict[str, Any]) -> None:
    plain = outputs.strict(content)
    document = {"format": _FORMAT, "version": _VERSION, "sha256": _checksum(plain), "content": plain}
    outputs.write_file(path, outputs.json_text(document).encode())


def read(path: outputs.PathLike) -> dict[str, Any]:
    try:
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: it is not JSON ({error}). Restore it from a copy.") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f"{path} is not a saved learner. Pass a file that Online.save wrote.")
    version = document.get("version")
    if isinstance(version, int) and version > _VERSION:
        raise InputError(f"{path} has format version {version}, newer than {_VERSION}. Upgrade leaderlab.")
    if version != _VERSION or document.get("sha256") != _checksum(document.get("content")):
        raise InputError(f"{path} is damaged: its content does not match its checksum. Restore it from a copy.")
    return dict(document["content"])
