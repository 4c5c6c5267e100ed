"""NumPy's side of the tests. Each command prints, as JSON, what NumPy sees in each array."""
import json
import pathlib
import sys
import warnings
import zipfile

import ml_dtypes
import numpy as np

SHARED = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128".split()
VOID = """bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu
float6_e2m3fn float6_e3m2fn float4_e2m1fn int4 uint4 int2 uint2""".split()


def describe(path, name, a, void=False):
    """Gives the row-major, little-endian bytes; for a void array, those of its values as float64."""
    seen = {"File": str(path), "Name": name, "Shape": a.shape, "Void": void}
    if void or a.dtype.name in SHARED:
        values = a.astype("<f8" if void else a.dtype.newbyteorder("<"))
        seen |= {"DType": a.dtype.name, "Hex": values.tobytes().hex()}
    return seen


def read(folder):
    for path in sorted(folder.rglob("*.np[yz]")):
        if path.suffix == ".npy":
            yield describe(path, "arr_0", np.load(path))
        else:
            with np.load(path) as arrays:
                yield from (describe(path, name, arrays[name]) for name in arrays.files)


def last(path):
    with np.load(path) as arrays:
        yield describe(path, arrays.files[-1], arrays[arrays.files[-1]])


def write(folder):
    rng = np.random.default_rng(1)
    arrays = {}
    for name in SHARED:
        size = np.dtype(name).itemsize
        a = rng.integers(0, 2 if name == "bool" else 256, 30 * size, np.uint8).view(name).reshape(2, 3, 5)
        big = a.byteswap().view(a.dtype.newbyteorder(">"))
        forms = {"c": a, "f": np.asfortranarray(a), "big": big, "big_f": np.asfortranarray(big),
                 "scalar": a[1, 1, 1, ...], "empty": a[:, :0]}
        arrays |= {f"{name}_{form}": value for form, value in forms.items()}
    arrays["größe/層"] = np.arange(3.0)
    arrays["sparse"] = np.eye(200, dtype=np.int8)  # inflates in several steps
    arrays["text"] = np.array(["a", "bcd"])
    arrays["dates"] = np.array(["2020-01-01"], "M8[ns]")
    arrays["records"] = np.zeros(2, [("it's ]", "<f4", (2,)), ("b", [("c", "u1")])])
    for i, (name, a) in enumerate(arrays.items()):
        with open(folder / f"{i}.npy", "wb") as file:
            np.lib.format.write_array(file, a, version=(1 + i // 6 % 3, 0))
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "compressed.npz", **arrays)
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 0  # zip64 records, without gigabytes
    np.savez(folder / "zip64.npz", **arrays)
    zipfile.ZIP64_LIMIT = limit
    yield from list(read(folder))

    for name in VOID:
        dt = np.dtype(getattr(ml_dtypes, name))
        bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dt).bits
        codes = (np.arange(259) * 251 % 2**bits).astype(f"u{dt.itemsize}")
        a = codes.view(dt).reshape(7, 37)
        np.save(folder / f"{name}.npy", a)
        yield describe(folder / f"{name}.npy", "arr_0", a, void=True)
        np.savez_compressed(folder / f"{name}.npz", t=a.T)
        yield describe(folder / f"{name}.npz", "t", a.T, void=True)


warnings.simplefilter("ignore")  # Python 2 headers, and casts of NaN
command = {"read": read, "last": last, "write": write}[sys.argv[1]]
json.dump(list(command(pathlib.Path(sys.argv[2]))), sys.stdout)
