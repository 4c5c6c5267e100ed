"""Describes the tensors in each file named on stdin, as the format's own library reads them."""

import hashlib
import json
import pathlib
import sys
import warnings

import ml_dtypes
import numpy as np
import onnx
import safetensors

SAFETENSORS = {"BOOL": "bool", "BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2"}
KINDS = {"F": "float", "I": "int", "U": "uint"}
SUB_BYTE = {"int2", "uint2", "int4", "uint4", "float4_e2m1fn"}


def read_safetensors(path):
    for name, t in safetensors.deserialize(path.read_bytes()):
        dtype = SAFETENSORS.get(t["dtype"]) or KINDS[t["dtype"][0]] + t["dtype"][1:]
        yield name, np.frombuffer(t["data"], getattr(ml_dtypes, dtype, dtype)).reshape(t["shape"])


def read_index(path):
    for shard in set(json.loads(path.read_bytes())["weight_map"].values()):
        yield from read_safetensors(path.parent / shard)


def read_graph(graph):
    for t in graph.initializer:
        yield t.name, onnx.numpy_helper.to_array(t)
    for node in graph.node:
        for a in node.attribute:
            if a.HasField("g"):
                yield from read_graph(a.g)
            elif node.op_type == "Constant":
                yield node.output[0], onnx.numpy_helper.to_array(a.t)


# An empty name matches any.
READERS = {
    ".safetensors": read_safetensors,
    ".json": read_index,
    ".npy": lambda path: [("", np.load(path))],
    ".npz": lambda path: np.load(path).items(),
    ".onnx": lambda path: read_graph(onnx.load(path).graph),
    ".pb": lambda path: [((t := onnx.load_tensor(path)).name, onnx.numpy_helper.to_array(t))],
    ".tosa": lambda path: [],
}


def describe(name, array):
    described = {"Name": name, "Shape": array.shape}
    if array.dtype.kind in "OSU" or array.dtype.names:
        return described
    dtype = array.dtype.name
    if dtype in SUB_BYTE:
        array = array.astype(np.float32)
    if array.dtype.byteorder == ">":
        array = array.byteswap()
    return described | {"DType": dtype, "SHA256": hashlib.sha256(array.tobytes()).hexdigest()}


warnings.filterwarnings("ignore", message=".*Python 2")
result = {}
for line in sys.stdin.read().splitlines():
    path = pathlib.Path(line)
    result[line] = [describe(*pair) for pair in READERS[path.suffix](path)]
json.dump(result, sys.stdout)
