"""Gives NumPy's results for the operands in a safetensors file: integers.py IN OUT."""
import sys

import numpy as np
from safetensors.numpy import load_file, save_file


def builtins(x, y, z):
    yield from {
        "Not": ~x, "And": x & y, "Or": x | y, "Xor": x ^ y, "Equal": x == y, "NotEqual": x != y,
        "Select": np.where(x, y, z),
    }.items()
    if x.dtype != bool:
        yield from {
            "Neg": -x, "Abs": abs(x), "Sign": np.sign(x), "Add": x + y, "Sub": x - y, "Mul": x * y,
            "Div": (x - np.fmod(x, y)) // y, "FloorDiv": x // y, "Mod": np.fmod(x, y), "FMA": x * y + z,
            "FMax": np.maximum(x, y), "FMin": np.minimum(x, y), "Clamp": np.clip(x, y, z),
            "Less": x < y, "LessEqual": x <= y, "Greater": x > y, "GreaterEqual": x >= y,
        }.items()


def reductions(x, y, axis):
    yield from {
        "Sum": x.sum(axis, np.int64), "CumSum": x.cumsum(axis, np.int64),
        "Dot": np.vecdot(x.astype(np.int64), y.astype(np.int64), axis=axis),
        "Hamming": np.bitwise_count((x ^ y).view(f"u{x.itemsize}")).sum(axis, np.int64),
        "Max": x.max(axis), "Min": x.min(axis), "ArgMax": x.argmax(axis), "ArgMin": x.argmin(axis),
        # NumPy's own mean rounds each term of 64 bits, and Python's integers do not.
        "Mean": x.mean(axis) if x.itemsize < 8 else x.astype(object).mean(axis).astype(np.float64),
    }.items()
    if x.dtype == bool:
        yield from {"Any": x.any(axis), "All": x.all(axis)}.items()


def results(x, y, z):
    if x.dtype.kind == "f":
        yield "FloorDiv", x // y
        for axis in range(2):
            yield f"CumSum/{axis}", z.cumsum(axis, np.float64).astype(z.dtype)
        return
    yield from builtins(x, y, z)
    for axis in range(2):
        for name, result in reductions(x, y, axis):
            yield f"{name}/{axis}", result


def main():
    operands, out = load_file(sys.argv[1]), {}
    np.seterr(all="ignore")
    for dtype in {key.split("/")[0] for key in operands}:
        for name, result in results(*(operands[f"{dtype}/{k}"] for k in range(3))):
            if result.dtype.kind == "f":  # CPUs disagree on the sign of a NaN.
                result[np.isnan(result)] = np.nan
            out[f"{dtype}/{name}"] = np.ascontiguousarray(result)
    save_file(out, sys.argv[2])


main()
