"""Records what NumPy does, for numpy_test.go.

    python numpy_cases.py [COUNT] > numpy_cases.jsonl
"""
import base64
import json
import sys

import numpy as np

DTYPES = {"F16": "f2", "F32": "f4", "F64": "f8", "C64": "c8", "I8": "i1", "U64": "u8", "Bool": "?"}
SHAPES = [(), (1,), (5,), (23,), (2, 3), (2, 1, 9), (2, 2, 2, 2), (0, 3)]
rng = np.random.default_rng(1)
np.seterr(all="ignore")


def emit(name, a, shape):
    text = np.array2string(np.broadcast_to(a, shape), separator=", ", prefix="tensor(", suffix=",")
    data = base64.b64encode(a.tobytes()).decode()
    print(json.dumps({"DType": name, "Data": data, "Stored": a.shape, "Shape": shape, "Text": text}))


def floats(shape):
    scale = 10.0 ** (rng.integers(-5, 7) + rng.integers(0, rng.choice([1, 2, 5]), shape))
    x = np.round(rng.normal(size=shape), rng.choice([0, 1, 3, 15])) * scale
    if rng.random() < 0.3:
        x = np.where(rng.random(shape) < 0.3, rng.choice([np.nan, np.inf, -np.inf, -0.0, 1e-120], shape), x)
    return np.asarray(x)


for i in range(int(sys.argv[1]) if len(sys.argv) > 1 else 112):
    name, shape = list(DTYPES)[i % len(DTYPES)], SHAPES[i % len(SHAPES)]
    a = np.zeros(shape, DTYPES[name])
    if a.dtype.kind in "fc":
        a.real = floats(shape)
    else:
        a[...] = np.asarray(rng.integers(-2, 3, shape) ** rng.integers(1, 9)).astype(a.dtype)
    if a.dtype.kind == "c":
        a.imag = floats(shape)
    emit(name, a, shape)

for stored, shape in [((20,), (100, 20)), ((7, 1, 9), (7, 30, 9)), ((1,), (1001,)), ((8, 1), (8, 200))]:
    emit("F32", rng.normal(size=stored).astype("f4"), shape)
