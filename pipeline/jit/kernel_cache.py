"""The `kernel` decorator: numba with a disk cache that cannot stop a start or run old code.

numba's own cache fails where no folder is writable, raises on a file cut short by a power
cut, and misses a change to a callee in another file.
"""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything but the promise that no value is infinite or NaN.
_FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}


def _imported_by(source: str) -> Iterator[str]:
    """Every name that may be a module in the top-level imports, which are all that a kernel can see."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@cache
def _read(module: str) -> tuple[bytes, frozenset[str]]:
    """A module's source, and the modules of its own top-level package that it imports."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    package = module.partition(".")[0]
    names = {name for name in _imported_by(source.decode()) if name.startswith(f"{package}.")}
    modules = {name if name in sys.modules else name.rpartition(".")[0] for name in names}
    return source, frozenset(name for name in modules if getattr(sys.modules.get(name), "__file__", None))


@cache
def _source_digest(module: str) -> str:
    """A hash of a module and of every module of ours that it imports, directly or not."""
    reached, waiting = set[str](), {module}
    while waiting:
        reached.add(name := waiting.pop())
        waiting |= _read(name)[1] - reached
    return hashlib.sha256(b"\0".join(_read(name)[0] for name in sorted(reached))).hexdigest()


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    def _index_key(self, sig: object, codegen: object) -> tuple[object, ...]:
        return (*super()._index_key(sig, codegen), _source_digest(self._py_func.__module__))

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(sig, data)


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and checks no index."""
    dispatcher = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    with suppress(RuntimeError):  # no writable folder: compile at every start
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile `function` into the kernels that call it; it may take and return vectors."""
    options = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cpython_wrapper": True}
    return cast(Function, numba.njit(function, forceinline=True, **options))
