"""Times Python peers for the Go command: one JSON request and one reply a line.

A peer's set-up and statement see the case's inputs as NumPy arrays, and every
global of this file. The only argument is the environment's name.
"""

import contextlib
import json
import math
import os
import sys
import time
import timeit
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict

import ml_dtypes
import numpy as np
import numpy.typing as npt

ENV = sys.argv[1]
HAS_TORCH = ENV in ("torch", "vision")
if HAS_TORCH:
    import torch
elif ENV == "onnx":
    import onnx
    import onnxruntime as ort

Array = npt.NDArray[np.generic]

DTYPES: dict[str, type[np.generic]] = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F8E4M3FN": ml_dtypes.float8_e4m3fn,
    "F8E5M2": ml_dtypes.float8_e5m2,
    "F8E8M0": ml_dtypes.float8_e8m0fnu,
    "U8": np.uint8,
    "I8": np.int8,
    "I16": np.int16,
    "I32": np.int32,
    "I64": np.int64,
    "Bool": np.bool_,
}


class InputFile(TypedDict):
    """The raw elements of one of a case's inputs."""

    name: str
    path: str
    dtype: str
    shape: list[int] | None


class Unsupported(Exception):
    """Raised by a set-up whose library lacks the operation."""


@contextlib.contextmanager
def unsupported_if(kind: type[Exception], text: str) -> Iterator[None]:
    """Turns one expected error, and no other, into Unsupported."""
    try:
        yield
    except kind as e:
        if text in str(e):
            raise Unsupported from e
        raise


def zeros(shape: Sequence[int], dtype: str) -> Array:
    """Returns an array that starts on a page, as large Go slices do, and is paged in."""
    element = np.dtype(DTYPES[dtype])
    size = math.prod(shape) * element.itemsize
    raw = np.empty(size + 4096, np.uint8)
    raw.fill(0)
    start = -raw.ctypes.data % 4096
    return raw[start : start + size].view(element).reshape(shape)


def sync(*paths: str | Path) -> None:
    """Flushes files and folders to the disk, as the command does with its output."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def torch_dtype(dtype: npt.DTypeLike) -> "torch.dtype":
    found: torch.dtype = getattr(torch, np.dtype(dtype).name)
    return found


TORCH_DTYPES = {name: torch_dtype(dtype) for name, dtype in DTYPES.items() if HAS_TORCH}


def strided(memory: Array, shape: Sequence[int], strides: Sequence[int], offset: int) -> Array:
    """Returns a view of a contiguous array. The strides and the offset count elements."""
    raw, size = memory.reshape(-1).view(np.uint8), memory.itemsize
    return np.ndarray(shape, memory.dtype, raw.data, offset * size, [s * size for s in strides])


def as_torch(array: Array) -> "torch.Tensor":
    """Shares an array with PyTorch, whose from_numpy does not know ml_dtypes."""
    raw = torch.from_numpy(array.reshape(-1).view(np.uint8))
    return raw.view(torch_dtype(array.dtype)).reshape(array.shape)


def onnx_type(array: Array) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(array.dtype))


def onnx_bind(
    op: str, out: Array, *args: Array, threads: int, **attributes: int
) -> tuple["ort.InferenceSession", "ort.IOBinding"]:
    """Returns the session and IO binding of a model of one node that writes into out."""
    helper = onnx.helper
    inputs = {f"x{i}": a for i, a in enumerate(args)}
    graph = helper.make_graph(
        [helper.make_node(op, list(inputs), ["y"], **attributes)],
        op,
        [helper.make_tensor_value_info(n, onnx_type(a), a.shape) for n, a in inputs.items()],
        [helper.make_tensor_value_info("y", onnx_type(out), out.shape)],
    )
    # Opset 24 is the first with F8E8M0.
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 24)])
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, a in inputs.items():
        binding.bind_input(name, "cpu", 0, onnx_type(a), a.shape, a.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx_type(out), out.shape, out.ctypes.data)
    return session, binding


class Worker:
    """Each method is a request, and returns seconds or nothing."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.variables: dict[str, int | Array] = {}
        self.timers: dict[str, timeit.Timer] = {}

    def load(self, threads: int, files: Sequence[InputFile] = ()) -> None:
        if HAS_TORCH:
            torch.set_num_threads(threads)
        self.variables["threads"] = threads
        for f in files:
            array = zeros(f["shape"] or (), f["dtype"])
            with open(f["path"], "rb") as stream:
                if stream.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
                    raise EOFError(f["path"])
            self.variables[f["name"]] = array

    def prepare(self, name: str, stmt: str, setup: str = "") -> None:
        scope = globals() | self.variables
        exec(setup, scope)
        # timeit compiles the statement into its loop, so no call is added to it.
        self.timers[name] = timeit.Timer(stmt, globals=scope)

    def time(self, name: str, calls: int, warm_up: int = 0) -> float:
        self.timers[name].timeit(warm_up)
        return self.timers[name].timeit(calls)

    def cpu_time(self) -> float:
        return time.process_time()


def serve() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    np.seterr(all="ignore")
    worker = Worker()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"seconds": getattr(worker, request.pop("op"))(**request)}
        except Unsupported:
            reply = {"unsupported": True}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
