"""Times Python peers for the Go command: one JSON request and one reply a line.

A peer's set-up and statement see the case's inputs as NumPy arrays, and every
global of this file. The only argument is the environment's name.
"""

import contextlib
import json
import math
import sys
import time
import timeit
import traceback

import ml_dtypes
import numpy as np

ENV = sys.argv[1]
if ENV == "torch":
    import torch
else:
    import onnx
    import onnxruntime as ort

DTYPES = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F8E4M3FN": ml_dtypes.float8_e4m3fn,
    "F8E5M2": ml_dtypes.float8_e5m2,
    "F8E8M0": ml_dtypes.float8_e8m0fnu,
    "U8": np.uint8,
    "I8": np.int8,
    "I32": np.int32,
    "I64": np.int64,
    "Bool": np.bool_,
}


class Unsupported(Exception):
    """Raised by a set-up whose library lacks the operation."""


@contextlib.contextmanager
def unsupported_if(kind, text):
    """Turns one expected error, and no other, into Unsupported."""
    try:
        yield
    except kind as e:
        if text in str(e):
            raise Unsupported from e
        raise


def zeros(shape, dtype):
    """Returns an array that starts on a page, as large Go slices do, and is paged in."""
    dtype = np.dtype(DTYPES[dtype])
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 4096, np.uint8)
    raw.fill(0)
    start = -raw.ctypes.data % 4096
    return raw[start : start + size].view(dtype).reshape(shape)


def torch_dtype(dtype):
    return getattr(torch, np.dtype(dtype).name)


def as_torch(array):
    """Shares an array with PyTorch, whose from_numpy does not know ml_dtypes."""
    raw = torch.from_numpy(array.reshape(-1).view(np.uint8))
    return raw.view(torch_dtype(array.dtype)).reshape(array.shape)


def onnx_type(array):
    return onnx.helper.np_dtype_to_tensor_dtype(array.dtype)


def onnx_bind(op, out, *args, threads, **attributes):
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

    def __init__(self):
        self.clear()

    def clear(self):
        self.variables = {}
        self.timers = {}

    def load(self, threads, files=()):
        if ENV == "torch":
            torch.set_num_threads(threads)
        self.variables["threads"] = threads
        for f in files:
            array = zeros(f["shape"] or (), f["dtype"])
            with open(f["path"], "rb") as stream:
                if stream.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:
                    raise EOFError(f["path"])
            self.variables[f["name"]] = array

    def prepare(self, name, stmt, setup=""):
        scope = globals() | self.variables
        exec(setup, scope)
        # timeit compiles the statement into its loop, so no call is added to it.
        self.timers[name] = timeit.Timer(stmt, globals=scope)

    def time(self, name, calls, warm_up=0):
        self.timers[name].timeit(warm_up)
        return self.timers[name].timeit(calls)

    def cpu_time(self):
        return time.process_time()


def serve():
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
