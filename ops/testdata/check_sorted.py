"""Holds results of Sort and TopK to PyTorch's. Usage: check_sorted.py FILE CASES."""

import sys

import torch
from safetensors.torch import load_file


def expect(got, want, name):
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True, msg=name)


tensors = load_file(sys.argv[1])
cases = [name.removesuffix("x") for name in tensors if name.endswith("/x")]
assert len(cases) == int(sys.argv[2])
for case in cases:
    x, axis = tensors[case + "x"], int(case.split("/")[1])
    for call in ("ascending", "descending", "top"):
        name = case + call
        values, indices = tensors[name + " values"], tensors[name + " indices"]
        k = values.shape[axis] if call == "top" else x.shape[axis]
        want = torch.sort(x, dim=axis, descending=call != "ascending", stable=True)
        want_values = want.values.narrow(axis, 0, k)
        expect(indices, want.indices.narrow(axis, 0, k), name)
        expect(values, want_values, name)
        expect(values.signbit()[values == 0], want_values.signbit()[values == 0], name)
        # PyTorch's topk takes no Bool, and does not say which of equal values it picks.
        if call == "top" and x.dtype != torch.bool:
            expect(values, torch.topk(x, k, dim=axis).values, name)
