"""Arrow's C streams, in the capsules that pyarrow, pandas and Polars exchange them in."""

import ctypes
from ctypes import c_char_p, c_size_t, c_void_p, py_object
from typing import Protocol

_NAME = b"arrow_array_stream"


class ArrowStreamable(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", c_void_p),
        ("get_next", c_void_p),
        ("get_last_error", c_void_p),
        ("release", ctypes.CFUNCTYPE(None, c_void_p)),
        ("private_data", c_void_p),
    )


_Destructor = ctypes.PYFUNCTYPE(None, c_void_p)
_allocate = ctypes.PYFUNCTYPE(c_void_p, c_size_t, c_size_t)(("PyMem_RawCalloc", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, c_void_p)(("PyMem_RawFree", ctypes.pythonapi))
_wrap = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, _Destructor)(("PyCapsule_New", ctypes.pythonapi))
_unwrap = ctypes.PYFUNCTYPE(c_void_p, c_void_p, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _destroy(capsule: int) -> None:
    """A consumer that has taken the stream over has cleared its `release`."""
    address = _unwrap(capsule, _NAME)
    if release := _Stream.from_address(address).release:
        release(address)
    _free(address)


_destructor = _Destructor(_destroy)


def empty_capsule() -> object:
    address = _allocate(1, ctypes.sizeof(_Stream))
    if not address:
        raise MemoryError
    return _wrap(address, _NAME, _destructor)


def stream_in(capsule: object) -> int:
    return int(_unwrap(id(capsule), _NAME))


class Rows:
    """A result that has been computed, and can be read once."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule
