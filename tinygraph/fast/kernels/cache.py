"""Keeps each kernel's machine code in the user's cache folder. A read-only or damaged cache costs only time.

Numba's own cache needs Numba to be loaded, which takes half a second: longer than most fits. The object code
that is kept here needs only its llvmlite, and loads in a few hundredths.
"""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
import platformdirs
from llvmlite import binding as llvm

from ...common.files import replacing
from ..threads import compiling

_SOURCES = ("cache.py", "contraction.py", "runtime.py", "scalars.py", "views.py")
PROCESSOR = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*PROCESSOR, opt=3, jit=True)


_engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
_addresses: dict[str, int] = {}
# The system's function that lets another thread run. The engine has made the process's own symbols known.
YIELD_ADDRESS = llvm.address_of_symbol("SwitchToThread" if os.name == "nt" else "sched_yield")


def kernel_address(source: str) -> int:
    """The address of a compiled kernel, from its source or from an expression that gives it.

    Raises ImportError if Numba can't make one that this process can load.
    """
    with compiling:
        if source not in _addresses:
            name = "kernel_" + hashlib.sha256(_dependencies() + source.encode()).hexdigest()[:32]
            path = platformdirs.user_cache_path("tinygraph") / f"{name}.o"
            code = _read(path)
            if code is None or _missing_symbols(code):
                code = _compile(source, name)
                if missing := _missing_symbols(code):
                    raise ImportError(f"Numba's code calls {missing[0]}, which this process lacks")
                _write(path, code)
            _engine.add_object_file(llvm.ObjectFileRef.from_data(code.partition(b"\n")[2]))
            _engine.finalize_object()
            _addresses[source] = _engine.get_function_address(name)
        return _addresses[source]


def _compile(source: str, name: str) -> bytes:
    """A line with the symbols that the kernel takes from elsewhere, and then its object code."""
    try:
        import numba
    except Exception as error:  # as beside a NumPy that is too new for it
        raise ImportError(f"Numba fails to import: {error}") from error
    if numba.config.DISABLE_JIT:
        raise ImportError("NUMBA_DISABLE_JIT is set")

    from . import contraction, runtime, scalars

    names = vars(scalars) | vars(runtime) | vars(contraction)
    exec(source if source.startswith("def ") else f"kernel = {source}", names)
    table = numba.types.CPointer(numba.types.int64)
    compiled = numba.cfunc(numba.types.void(table, table), error_model="numpy")(names["kernel"])
    module = llvm.parse_assembly(compiled.inspect_llvm())
    for function in (each for each in module.functions if not each.is_declaration):
        if function.name == compiled.native_name:
            function.name = name
        else:  # Numba's names are unique only within one process
            function.linkage = "internal"
    declared = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    symbols = " ".join(each for each in declared if not each.startswith("llvm."))
    return f"{symbols}\n".encode() + bytes(_target().emit_object(module))


def _missing_symbols(code: bytes) -> list[str]:
    """LLVM aborts the process if it loads code that needs one of these."""
    return [name for name in code.partition(b"\n")[0].decode().split() if not llvm.address_of_symbol(name)]


def _read(path: Path) -> bytes | None:
    """The code, if the checksum before it holds. Damaged code could crash the process."""
    with suppress(OSError):
        content = path.read_bytes()
        if content[:32] == _checksum(path, content[32:]):
            return content[32:]
    return None


def _write(path: Path, code: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(_checksum(path, code) + code)


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


@cache
def _dependencies() -> bytes:
    """What a kernel's machine code depends on, beside its source."""
    files = [Path(__file__).with_name(name).read_bytes() for name in _SOURCES]
    versions = [find_spec("numba").origin, version("numba"), llvmlite.__version__, np.__version__]  # type: ignore[union-attr]
    settings = sorted(each for each in os.environ.items() if re.match("NUMBA_(?!NUM_THREADS)", each[0]))
    return repr([versions, settings, llvm.get_process_triple(), PROCESSOR, files]).encode()
