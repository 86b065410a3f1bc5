"""The stored format: a zip of one JSON document and its large arrays. Loading it runs no code."""

import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from factorgraph.arrays import Array
from factorgraph.errors import InputError
from factorgraph.estimates import Estimate
from factorgraph.io.atomic import replacing
from factorgraph.io.text import PathLike, about
from factorgraph.limits import require_memory

FORMAT_VERSION = 1


def write_archive(path: PathLike, kind: str, content: Any) -> None:
    """`content` nests dicts, lists, numbers, text, None, estimates and arrays of numbers."""
    arrays: dict[str, Any] = {}

    def encoded(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {"dict": {str(key): encoded(each) for key, each in value.items()}}
        if isinstance(value, list | tuple):
            return [encoded(each) for each in value]
        if isinstance(value, Estimate):
            return {"estimate": [value.value, value.error]}
        if isinstance(value, np.ndarray) and 0 < value.size <= 256:
            return {"numbers": value.tolist()}
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        return value.item() if isinstance(value, np.generic) else value

    document = json.dumps(
        {"format": f"factorgraph {kind}", "version": FORMAT_VERSION, "content": encoded(content)}
    )
    with replacing(path) as file:
        np.savez(file, document=np.frombuffer(document.encode(), np.uint8), **arrays)


def read_archive(path: PathLike, kind: str) -> Any:
    def decoded(value: Any) -> Any:
        match value:
            case {"dict": entries}:
                return {key: decoded(each) for key, each in entries.items()}
            case {"estimate": pair}:
                return Estimate(*pair)
            case {"numbers": numbers}:
                return np.array(numbers)
            case {"array": name}:
                return array(name)
        return [decoded(each) for each in value] if isinstance(value, list) else value

    def array(name: str) -> Array:
        with archive.open(f"{name}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    with about(path):
        try:
            with zipfile.ZipFile(path) as archive:
                require_memory(sum(member.file_size for member in archive.infolist()), f"loading {path}")
                document = json.loads(array("document").tobytes())
                if document["format"] == f"factorgraph {kind}" and document["version"] <= FORMAT_VERSION:
                    return decoded(document["content"])
        except (
            zipfile.BadZipFile,
            KeyError,
            ValueError,
            TypeError,
            EOFError,
            MemoryError,
            NotImplementedError,
        ) as error:
            raise InputError(f"it is damaged, or no stored {kind} ({error})") from None
        raise InputError(
            f"it holds a {document['format']} in format {document['version']}, and this library reads a "
            f"factorgraph {kind} up to format {FORMAT_VERSION}"
        )
