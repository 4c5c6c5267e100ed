"""Checks the sharded model in a folder, and writes the same tensors to python.safetensors."""

import json
import pathlib
import sys

import ml_dtypes
import numpy as np
import safetensors

# Our name, the format's, and NumPy's.
TYPES = [
    line.split()
    for line in """Bool BOOL bool
    I8 I8 int8
    I16 I16 int16
    I32 I32 int32
    I64 I64 int64
    U8 U8 uint8
    U16 U16 uint16
    U32 U32 uint32
    U64 U64 uint64
    F4E2M1 F4 float4_e2m1fn
    F6E2M3 F6_E2M3 float6_e2m3fn
    F6E3M2 F6_E3M2 float6_e3m2fn
    F8E4M3FN F8_E4M3 float8_e4m3fn
    F8E4M3FNUZ F8_E4M3FNUZ float8_e4m3fnuz
    F8E5M2 F8_E5M2 float8_e5m2
    F8E5M2FNUZ F8_E5M2FNUZ float8_e5m2fnuz
    F8E8M0 F8_E8M0 float8_e8m0fnu
    F16 F16 float16
    BF16 BF16 bfloat16
    F32 F32 float32
    F64 F64 float64
    C64 C64 complex64""".splitlines()
]
POWERS = np.array([1, 2, 4, 4, 1, 1, 2, 1, 4, 2, 2, 4], np.float32)
METADATA = {"format": "pt", "é": '"<\n>'}

folder = pathlib.Path(sys.argv[1])
index = json.loads((folder / "model.safetensors.index.json").read_bytes())
found = {}
for shard in set(index["weight_map"].values()):
    with safetensors.safe_open(folder / shard, "numpy") as f:
        assert METADATA.items() <= f.metadata().items(), f.metadata()
    for name, tensor in safetensors.deserialize((folder / shard).read_bytes()):
        assert index["weight_map"][name] == shard, name
        found[name] = tensor
assert len(found) == len(TYPES)
assert index["metadata"]["total_size"] == sum(len(t["data"]) for t in found.values())
assert index["metadata"]["total_parameters"] == 264

specs, alive = {}, []
for name, code, numpy_name in TYPES:
    data = POWERS.astype(getattr(ml_dtypes, numpy_name, numpy_name)).view(np.uint8)
    if code[:2] == "F4" or code[:3] == "F6_":
        bits = np.unpackbits(data[:, None], axis=1, count=int(code[1]), bitorder="little")
        data = np.packbits(bits, bitorder="little")
    got = found[name]
    assert (got["dtype"], got["shape"], bytes(got["data"])) == (code, [3, 4], data.tobytes()), got
    if code[:3] != "F6_":
        dtype, shape = ("float4_e2m1fn_x2", [3, 2]) if code == "F4" else (numpy_name, [3, 4])
        specs[name] = safetensors.TensorSpec(dtype=dtype, shape=shape, data_ptr=data.ctypes.data, data_len=data.nbytes)
        alive.append(data)
safetensors.serialize_file(specs, folder / "python.safetensors", METADATA)
