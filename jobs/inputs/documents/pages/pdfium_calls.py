"""Calling a function of PDFium for each of many characters or objects, in a compiled loop.

Through ctypes, the calls for a page take longer than PDFium takes to parse it. The loop is in LLVM's own
language because that compiles in milliseconds, while importing Numba would cost each worker a second.
"""

import ctypes
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pypdfium2 import raw

# for (i = 0; i < count; i++) results[i] = function(arguments[i][0], arguments[i][1], ...)
_LOOP = """
define void @loop(ptr %function, ptr %arguments, ptr %results, i64 %count) {{
entry:
  br label %body
body:
  %i = phi i64 [0, %entry], [%next, %body]
  {loads}
  %result = call {result} %function({passed})
  %place = getelementptr {result}, ptr %results, i64 %i
  store {result} %result, ptr %place
  %next = add i64 %i, 1
  %is_done = icmp eq i64 %next, %count
  br i1 %is_done, label %end, label %body
end:
  ret void
}}
"""
_LOAD = """
  %at{at} = getelementptr [{arity} x i64], ptr %arguments, i64 %i, i64 {at}
  %argument{at} = load {kind}, ptr %at{at}
"""
_LLVM_TYPES = {ctypes.c_int: "i32", ctypes.c_uint: "i32", ctypes.c_ulong: "i64", ctypes.c_double: "double"}
_NUMPY_TYPES = {"i32": np.int32, "i64": np.int64, "ptr": np.int64, "double": np.float64}


def call_each(name: str, *arguments: ArrayLike) -> NDArray[Any]:
    """Each argument is an integer or an address, for all the calls or for each."""
    function = getattr(raw, name)
    result, *kinds = (_LLVM_TYPES.get(kind, "ptr") for kind in (function.restype, *function.argtypes))
    rows = np.column_stack(np.broadcast_arrays(*arguments)).astype(np.int64, order="C")
    results = np.zeros(len(rows), _NUMPY_TYPES[result])
    if len(rows):
        _, loop = _compiled(result, *kinds)
        loop(address(function), rows.ctypes.data, results.ctypes.data, len(rows))
    return results


def address(pointer: Any) -> int:
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


def places_in(array: NDArray[Any], column: int = 0) -> NDArray[np.int64]:
    """The address of that column in each row, for PDFium to write to."""
    return (
        array.ctypes.data + column * array.itemsize + array.strides[0] * np.arange(len(array), dtype=np.int64)
    )


@cache
def _compiled(result: str, *kinds: str) -> tuple[Any, Any]:
    """The loop, with the engine that owns its code."""
    loads = "".join(_LOAD.format(at=at, arity=len(kinds), kind=kind) for at, kind in enumerate(kinds))
    passed = ", ".join(f"{kind} %argument{at}" for at, kind in enumerate(kinds))
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly(_LOOP.format(result=result, loads=loads, passed=passed))
    engine = llvm.create_mcjit_compiler(
        module, llvm.Target.from_default_triple().create_target_machine(opt=0)
    )
    engine.finalize_object()
    return engine, ctypes.CFUNCTYPE(None, *[ctypes.c_size_t] * 4)(engine.get_function_address("loop"))
