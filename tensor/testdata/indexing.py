"""Writes seeded cases of the indexing calls, with the results of NumPy, to the safetensors file in argv[1].

A case's tensors are named "<call>/<number>/<part>". Where PyTorch has the call too, the two must agree.
"""

import itertools
import sys

import numpy as np
import torch
from safetensors.numpy import save_file

rng = np.random.default_rng(14)
SHAPES = [(0,), (1,), (37,), (20011,), (3, 0), (5, 1), (9, 70), (130, 131), (4, 17, 6), (2, 3, 1, 11)]
DTYPES = [np.bool_, np.uint8, np.int16, np.float16, np.float32, np.int64, np.float64]
dtypes, densities = itertools.cycle(DTYPES), itertools.cycle([0.5, 0.01, 0.99, 0, 1, 0.2])
tensors, numbers = {}, itertools.count()


def add(call, want, args=(), **parts):
    number = next(numbers)
    for name, part in {"want": want, "args": np.array(args, np.int64), **parts}.items():
        tensors[f"{call}/{number}/{name}"] = np.array(part, order="C")


def sample(shape, dtype, density=1):
    return np.asarray((rng.random(shape) * 100 + 1) * (rng.random(shape) < density)).astype(dtype)


def squashed(shape, keep=None):
    return [1 if axis != keep and rng.random() < 0.25 else size for axis, size in enumerate(shape)]


for shape, _ in itertools.product([(), *SHAPES], range(3)):
    x = sample(shape, next(dtypes), next(densities))
    if x.dtype.kind == "f" and x.size > 2:
        x.flat[:3] = -0.0, np.nan, np.finfo(x.dtype).smallest_subnormal
    assert np.array_equal(np.argwhere(x), torch.nonzero(torch.from_numpy(x)))
    add("NonZero", np.argwhere(x), x=x)

for shape, _ in itertools.product(SHAPES, range(2)):
    for axis in range(-len(shape), 0):
        size, x = shape[axis], sample(shape, next(dtypes))
        mask = sample(rng.choice([size, size // 2]), next(dtypes), next(densities))
        if mask.size == size:
            mask = np.append(mask, np.zeros(rng.integers(3), mask.dtype))
        add("Compress", np.compress(mask, x, axis), [axis], x=x, mask=mask)

        for little, order in enumerate(["big", "little"]):
            bools = sample(shape, rng.choice([np.bool_, np.uint8, np.int32]), next(densities))
            packed = np.packbits(bools, axis, order)
            add("PackBits", packed, [axis, little], x=bools)
            # NumPy leaves the padding of an empty array unwritten.
            for count in [None, size, -3, 8 * packed.shape[axis] + 5] if packed.size else [None]:
                want = np.unpackbits(packed, axis, count, order).view(np.bool_)
                add("UnpackBits", want, [axis, little] + ([] if count is None else [count]), x=packed)

        if size == 0:
            continue
        picks = squashed(shape, len(shape) + axis)
        picks[axis] = rng.choice([1, 3, size + 2])
        x = sample(squashed(shape, len(shape) + axis), next(dtypes))
        indices = rng.integers(-size, size, picks).astype(rng.choice([np.int32, np.int64]))
        taken = np.take_along_axis(x, indices, axis)
        add("TakeAlong", taken, [axis], x=x, indices=indices)
        values, want = sample(squashed(taken.shape), x.dtype), x.copy()
        np.put_along_axis(want, indices, values, axis)
        add("PutAlong", want, [axis], x=x, indices=indices, values=values)

for args in [(0, 100, 1), (120, 3, -7), (5, 5, 1), (5, 0, 2), (1, 2, 9)]:
    for dtype in DTYPES[1:]:
        add("Arange", np.arange(*args, dtype=dtype), args)
# NumPy adds in the float dtype, so it is asked for integers, which it then rounds once.
for args in [(-70000, 70000, 7), (2**24 - 5, 2**24 + 3000, 3)]:
    for dtype in [np.float16, np.float32, np.int32]:
        with np.errstate(over="ignore"):
            add("Arange", np.arange(*args).astype(dtype), args)

save_file(tensors, sys.argv[1])
