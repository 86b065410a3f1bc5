"""A digest of a model or a solver that changes with anything that could change its results, a user's code included."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import attrs
import numpy as np

from factorgraph.laws import ScipyLaw
from factorgraph.version import VERSION

_STANDARD = sysconfig.get_path("stdlib")


def fingerprint(thing: Any) -> str:
    """It follows values, and the code, closures and globals of functions. Comments and line numbers don't count."""
    digest = hashlib.sha256(_own_source())
    for part in _parts(thing, []):
        part = part if isinstance(part, bytes) else part.encode()
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()[:32]


@cache
def _own_source() -> bytes:
    """A digest of the models, the solvers and the core, which a checkout may have edited."""
    digest = hashlib.sha256(VERSION.encode())
    for package in "factorgraph", "factorgraph.models", "factorgraph.solvers":
        folder = Path(str(getattr(find_spec(package), "origin", __file__))).parent
        for path in sorted(folder.rglob("*.py")):
            if path.relative_to(folder).parts[0] not in ("cli", "io", "models", "solvers", "studies"):
                digest.update(path.read_bytes())
    return digest.digest()


def _reached(function: FunctionType) -> dict[str, Any]:
    """The globals that it names and the user's modules that it imports, each module as the attributes that it names."""
    names, found = sorted(_names(function.__code__)), {}
    for name in _imports(function.__code__):
        with suppress(ImportError):
            found[name] = name if _is_installed(name) else import_module(name)
    found |= {name: function.__globals__[name] for name in names if name in function.__globals__}
    waiting = list(found.values())
    for module in waiting:
        if isinstance(module, ModuleType) and not _is_installed(module.__name__):
            own = {f"{module.__name__}.{name}": vars(module)[name] for name in names if name in vars(module)}
            waiting += [value for key, value in own.items() if key not in found]
            found |= own
    return found


def _imports(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _imports(each))
    return [
        step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME" and step.argval
    ] + list(inner)


def _is_installed(module: str | None) -> bool:
    """Whether it is a library's, and so known by its name."""
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    known = package in sys.stdlib_module_names or package == "factorgraph"
    return package != "__main__" and (known or "-packages" in file or file.startswith(_STANDARD))


def _parts(thing: Any, within: list[int]) -> Iterator[str | bytes]:
    if isinstance(thing, np.generic):
        thing = thing.item()
    if (
        thing is None
        or thing is ...
        or isinstance(thing, bool | int | float | complex | str | bytes | range | Path)
    ):
        yield repr(int(thing) if isinstance(thing, float) and thing.is_integer() else thing)
    elif isinstance(thing, np.ndarray) and thing.dtype != object:
        yield from (f"{thing.dtype}{thing.shape}", hashlib.sha256(thing.tobytes()).digest())
    elif id(thing) in within:
        yield f"cycle {len(within) - within.index(id(thing))}"
    else:
        yield "("
        for content in _contents(thing):
            yield from _parts(content, [*within, id(thing)])
        yield ")"


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _contents(thing: Any) -> list[Any]:
    match thing:
        case list() | tuple() | np.ndarray():
            return list(thing)
        case set() | frozenset():
            return sorted(map(fingerprint, thing))
        case dict():
            return list(thing.items())
        case ModuleType():
            file = None if _is_installed(thing.__name__) else getattr(thing, "__file__", None)
            return [thing.__name__, file and Path(file).read_bytes()]
        case CodeType():
            return [thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames]
        case type() | FunctionType() if (
            _is_installed(thing.__module__) and "<locals>" not in thing.__qualname__
        ):
            return [thing.__module__, thing.__qualname__]
        case FunctionType():
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, _reached(thing)]
        case type():
            own = {name: value for name, value in sorted(vars(thing).items()) if _is_written(name, value)}
            return [thing.__name__, thing.__bases__, own]
        case MethodType():
            return [thing.__func__, thing.__self__]
        case property():
            return [thing.fget]
        case staticmethod() | classmethod():
            return [thing.__func__]
        case cached_property():
            return [thing.func]
        case partial():
            return [thing.func, thing.args, thing.keywords]
    return _state(thing)


def _is_written(name: str, value: Any) -> bool:
    """Whether a class attribute is its author's, and not one that Python or attrs put there."""
    if name.startswith("__") or name == "_abc_impl":
        return name in ("__call__", "__attrs_post_init__") or (
            name == "__init__"
            and "attrs generated" not in getattr(getattr(value, "__code__", None), "co_filename", "")
        )
    return True


def _state(thing: Any) -> list[Any]:
    if attrs.has(type(thing)):
        fields = attrs.fields(type(thing))
        return [type(thing), *(getattr(thing, field.name) for field in fields if field.eq and field.init)]
    if hasattr(thing, "dist") and hasattr(thing, "kwds"):  # a frozen scipy.stats law, without its generator
        listed = [getattr(thing.dist, name, None) for name in ("xk", "pk", "_histogram")]
        return [type(thing.dist), thing.args, thing.kwds, listed]
    if isinstance(thing, ScipyLaw):
        return [thing.distribution]
    if hasattr(thing, "__wrapped__") or hasattr(thing, "py_func"):
        return [getattr(thing, "py_func", None) or thing.__wrapped__]
    if isinstance(thing, Mapping):
        return list(thing.items())
    if hasattr(thing, "__name__") and callable(thing):
        return [thing.__name__]
    try:
        reduced = thing.__reduce_ex__(4)
    except TypeError:  # a lock, a file or the like, which holds no physics
        return [type(thing)]
    return [reduced] if isinstance(reduced, str) else [type(thing), *reduced[1:3]]
