"""Exchanges tensors with the Go process that runs this script. See TestExhaustivePeers."""

import ctypes
import json
import sys
import threading
import weakref

import numpy as np
import torch

serve = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64, ctypes.c_void_p)(
    int(sys.argv[1])
)
api = ctypes.pythonapi
api.PyCapsule_New.restype = ctypes.py_object
api.PyCapsule_New.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
api.PyCapsule_GetPointer.restype = ctypes.c_void_p
api.PyCapsule_GetPointer.argtypes = [ctypes.py_object, ctypes.c_char_p]
api.PyCapsule_SetName.argtypes = [ctypes.py_object, ctypes.c_char_p]
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def ask(do, managed=None, **fields):
    request = json.dumps({"do": do, **fields}).encode()
    text = ctypes.create_string_buffer(request, 1 << 16)
    n = serve(text, len(request), managed)
    return json.loads(text[:n])


def go(do, managed=None, **fields):
    reply = ask(do, managed, **fields)
    assert not reply["Error"], (do, fields, reply["Error"])
    return reply


class FromGo:
    def __init__(self, lanes=1):
        self.lanes = lanes

    def __dlpack__(self, **_):
        return api.PyCapsule_New(go("export", lanes=self.lanes)["Managed"], FRESH, None)

    def __dlpack_device__(self):
        return (1, 0)


def take(x):
    capsule = x.__dlpack__(max_version=(1, 3))
    managed = api.PyCapsule_GetPointer(capsule, FRESH)
    api.PyCapsule_SetName(capsule, USED)
    return managed


def describe(x):
    """Returns the address, the strides in elements, and the values."""
    if isinstance(x, np.ndarray):
        return x.ctypes.data, [s // x.itemsize for s in x.strides], x.real.ravel().tolist()
    return x.data_ptr(), list(x.stride()), torch.real(x).double().flatten().tolist()


def same(x, name):
    ours = go("read")
    address, strides, values = describe(x)
    assert (ours["DType"], ours["Shape"] or []) == (name, list(x.shape)), (ours, x)
    assert (ours["Values"] or []) == values, (ours, x)
    if values:
        assert (ours["Address"], ours["Strides"] or []) == (address, strides), (ours, x)


def exports():
    return go("collect")["Exports"]


COMMON = {
    "Bool": "bool", "I8": "int8", "I16": "int16", "I32": "int32", "I64": "int64",
    "U8": "uint8", "U16": "uint16", "U32": "uint32", "U64": "uint64",
    "F16": "float16", "F32": "float32", "F64": "float64", "C64": "complex64", "C128": "complex128",
}  # fmt: skip
TORCH_ONLY = {
    "BF16": "bfloat16", "F8E4M3FN": "float8_e4m3fn", "F8E4M3FNUZ": "float8_e4m3fnuz",
    "F8E5M2": "float8_e5m2", "F8E5M2FNUZ": "float8_e5m2fnuz", "F8E8M0": "float8_e8m0fnu",
}  # fmt: skip
VALUES = [2.0 ** (i % 7) for i in range(24)]  # exact in all but Bool
# Each is an offset, a shape and strides.
VIEWS = [
    (0, [4, 6], [6, 1]),
    (0, [6, 4], [1, 6]),
    (7, [2, 3], [12, 2]),
    (2, [3, 4], [0, 1]),
    (5, [], []),
    (0, [0, 3], [3, 1]),
]
FLIPPED = (23, [4, 3], [-6, -2])


def strided(peer, dtype, offset, shape, strides):
    if peer is torch:
        return torch.tensor(VALUES).to(dtype).as_strided(shape, strides, offset)
    flat = np.array(VALUES).astype(dtype)
    size = flat.itemsize
    return np.ndarray(shape, dtype, flat, offset * size, [s * size for s in strides])


def every_dtype_and_view(peer, names, views):
    for name, theirs in names.items():
        dtype = getattr(peer, theirs)
        for offset, shape, strides in views:
            want = strided(peer, dtype, offset, shape, strides)
            go("import", take(want))
            same(want, name)
            go("close")

            go("make", dtype=name, values=VALUES, offset=offset, shape=shape, strides=strides)
            got = peer.from_dlpack(FromGo())
            same(got, name)
            go("close")
            go("make", dtype=name, values=[1] * 24, shape=[24])  # would reuse a freed block
            go("close")
            assert got.dtype == dtype and describe(got)[2] == describe(want)[2], (got, want)


def writes(peer):
    x = peer.zeros(3, dtype=peer.float16)
    go("import", take(x))
    go("fill", values=[1.5])
    assert x.tolist() == [1.5] * 3
    go("close")
    assert "closed" in ask("read")["Error"]

    go("make", dtype="F16", shape=[3])
    peer.from_dlpack(FromGo())[1] = 2.5
    assert go("read")["Values"] == [0, 2.5, 0]


def four_bits():
    values = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]  # codes 0 to 15
    packed = torch.tensor([[0x10, 0x32, 0x54, 0x76], [0x98, 0xBA, 0xDC, 0xFE]], dtype=torch.uint8)
    x = packed.view(torch.float4_e2m1fn_x2)[:, 1:]
    go("import", take(x))
    ours = go("read")
    assert (ours["DType"], ours["Shape"], ours["Address"]) == ("F4E2M1", [2, 6], x.data_ptr())
    assert ours["Values"] == values[2:8] + values[10:]
    go("close")

    go("make", dtype="F4E2M1", values=values, offset=2, shape=[2, 6], strides=[8, 1])
    y = torch.from_dlpack(FromGo(lanes=2))
    assert (y.dtype, y.stride(), y.data_ptr()) == (x.dtype, (4, 1), go("read")["Address"])
    assert torch.equal(y.view(torch.uint8), packed[:, 1:])


def read_only():
    for flag in (False, True):
        x = np.zeros(3)
        x.flags.writeable = not flag
        go("import", take(x))
        assert go("read")["ReadOnly"] == flag
        assert ("read-only" in ask("fill", values=[1])["Error"]) == flag
        go("close")

        go("make", dtype="F32", values=VALUES, shape=[24], readonly=flag)
        assert np.from_dlpack(FromGo()).flags.writeable != flag
        same(torch.from_dlpack(FromGo()), "F32")


def imports_are_freed():
    for convert in (np.asarray, torch.from_numpy):
        x = np.ones(8)
        alive = weakref.ref(x)
        go("import", take(convert(x)))
        del x
        assert alive() is not None and go("read")["Values"] == [1] * 8
        again = np.from_dlpack(FromGo())
        go("close")
        assert alive() is not None and again.sum() == 8
        del again
        assert alive() is None

    x = np.ones(8)
    before = sys.getrefcount(x)
    for _ in range(200):
        go("import", take(x))
        go("close")
        go("close")
    assert sys.getrefcount(x) == before

    refused = torch.from_numpy(x).view(torch.float4_e2m1fn_x2)[::2]
    assert "not contiguous" in ask("import", take(refused))["Error"]
    del refused
    assert sys.getrefcount(x) == before


def exports_are_freed(peer):
    before = go("collect")["Heap"]
    held = []
    for i in range(32):
        go("make", dtype="U8", shape=[1 << 20])
        go("fill", values=[i])
        held.append(peer.from_dlpack(FromGo()))
    go("make", dtype="U8", shape=[1])
    assert exports() == 32 and go("collect")["Heap"] > before + (31 << 20)
    assert [int(x[-1]) for x in held] == list(range(32))
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    assert exports() == 0 and go("collect")["Heap"] < before + (1 << 19)


every_dtype_and_view(np, COMMON, [*VIEWS, FLIPPED])
every_dtype_and_view(torch, COMMON | TORCH_ONLY, VIEWS)
four_bits()
read_only()
imports_are_freed()
for library in (np, torch):
    writes(library)
    exports_are_freed(library)
print("all exchanged")
