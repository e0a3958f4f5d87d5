"""What kernels assume of Python, NumPy, SciPy and Numba. It is checked, since a mistake would be a crash."""

import ctypes
import re
import sys
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from ..threads import compiling, loaded_blas

# An array's address is its first field, which is all that NumPy's PyArray_DATA reads.
# Asking for it from Python would take a third of a small run's time.
DATA_FIELD = object.__basicsize__
# Each argument is the address of a character, an integer or a float.
_SIGNATURES = {"gemm": "cciiiffififfi", "gemv": "ciiffififfi"}


@cache
def why_unavailable() -> str:
    """Why this process can't run kernels, or else "". With a warm cache it doesn't import Numba."""
    if find_spec("numba") is None:
        return "Numba is not installed"
    if (sys.implementation.name, sys.byteorder, sys.maxsize) != ("cpython", "little", 2**63 - 1):
        return "they need CPython on a little-endian processor of 64 bits"
    probe = np.zeros(2)[1:]
    if ctypes.c_void_p.from_address(id(probe) + DATA_FIELD).value != probe.ctypes.data:
        return "this NumPy keeps an array's address in an unknown place"
    try:
        with compiling:
            for routine in "dgemm", "dgemv", "sgemm", "sgemv":
                blas_address(routine)
            loaded_blas.cache_clear()  # SciPy has brought one of its own
            from .cache import kernel_address  # which loads LLVM

            kernel_address("execute")
    except Exception as error:  # beside a NumPy that is too new for it, Numba can raise nearly anything
        return str(error)
    return ""


@cache
def blas_address(routine: str) -> int:
    """SciPy publishes its BLAS for compiled code to call, in capsules that are named by their signatures."""
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[routine]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    types = {"c": "char", "i": r"\w*int\w*", "f": rf"\w*_{routine[0]}"}  # integers of either width will do
    arguments = ", ".join(rf"{types[kind]} \*" for kind in _SIGNATURES[routine[1:]])
    if not re.fullmatch(rf"void \({arguments}\)", name_of(capsule).decode()):
        raise ImportError(f"SciPy's {routine} has an unknown signature")
    pointer_type = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(pointer_type(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))


class Registers(NamedTuple):
    size: int  # of a vector, in bytes
    rows: int  # of three vectors each, which fit with room to spare


@cache
def vector_registers() -> Registers:
    from .cache import PROCESSOR

    features = PROCESSOR[1].split(",")
    if "+avx512f" in features:
        return Registers(64, 8)
    return Registers(32 if "+avx" in features else 16, 4 if "+sse2" in features else 8)
