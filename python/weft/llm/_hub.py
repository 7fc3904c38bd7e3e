"""Finds a model's files: at a path, or on the Hugging Face hub."""

import os
import re
from pathlib import Path

from weft._types import PathLike

NAME = re.compile(r"(?P<repository>\w[\w.-]*/[\w.-]+)(?::(?P<quantisation>\w+))?")
USUAL_QUANTISATION = "Q4_K_M"


def _download(repository: str, wanted: list[str], unwanted: list[str]) -> Path:
    import huggingface_hub

    try:
        return Path(
            huggingface_hub.snapshot_download(
                repository, allow_patterns=wanted, ignore_patterns=unwanted
            )
        )
    except Exception as error:  # Those of its HTTP client pass through.
        reason = " ".join(str(error).split())
        raise ValueError(
            f"'{repository}' is no file or folder, and cannot be downloaded: {reason}"
        ) from None


def locate(model: PathLike) -> Path:
    """A name such as "owner/model" or "owner/model-GGUF:Q8_0" is downloaded, unless cached."""
    path = Path(model).expanduser()
    name = NAME.fullmatch(os.fspath(model)) if isinstance(model, str) else None
    if name is None or path.exists() or path.suffix == ".gguf":
        return path
    repository, quantisation = name.groups()
    if quantisation is None:
        folder = _download(repository, ["*.json", "*.jinja", "model*.safetensors"], ["*/*"])
        if any(folder.glob("*.safetensors")):
            return folder
    quantisation = quantisation or USUAL_QUANTISATION
    in_any_case = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in quantisation)
    patterns = [f"*[-._]{in_any_case}{ending}.gguf" for ending in ("", "-?????-of-?????")]
    folder = _download(repository, patterns, ["*mmproj*"])
    files = sorted(file for pattern in patterns for file in folder.rglob(pattern))
    if not files:
        raise ValueError(
            f"'{repository}' has no model.safetensors, and no GGUF in {quantisation}; "
            f"name another quantisation as '{repository}:Q8_0'"
        )
    return files[0]
