"""Checks the server at the given address with tritonclient."""

import itertools
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

client = triton.InferenceServerClient(sys.argv[1])
assert client.is_server_live() and client.is_server_ready()
assert client.is_model_ready("echo", "1") and not client.is_model_ready("absent")
assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
assert client.get_model_metadata("echo")["versions"] == ["1"]

arrays = {"bool": np.array([[True, False]]), "empty": np.zeros((0, 3), np.float32)}
for name in "uint8 uint16 uint32 uint64 int8 int16 int32 int64".split():
    arrays[name] = np.array([[np.iinfo(name).min, 1], [2, np.iinfo(name).max]], name)
for name in "float16 float32 float64".split():
    info = np.finfo(name)
    arrays[name] = np.array([info.max, info.smallest_subnormal, 0.1, np.nan, -np.inf], name)
arrays["text"] = np.array([["", "naïve"], ['"NaN', "a\\"]], object)


def inputs(binary):
    return [
        triton.InferInput(n, a.shape, np_to_triton_dtype(a.dtype)).set_data_from_numpy(a, binary)
        for n, a in arrays.items()
    ]


for send, receive, packing in itertools.product(
    [True, False], [True, False, None], [None, "gzip", "deflate"]
):
    outputs = None if receive is None else [triton.InferRequestedOutput(n, receive) for n in arrays]
    result = client.infer(
        "echo", inputs(send), outputs=outputs, request_id="7", request_compression_algorithm=packing
    )
    assert result.get_response()["id"] == "7"
    for name, want in arrays.items():
        assert ("data" in result.get_output(name)) == (receive is False), name
        got = result.as_numpy(name)
        if name == "text" and receive is not False:
            got = np.vectorize(bytes.decode, [object])(got)
        np.testing.assert_array_equal(got, want, name, strict=True)

try:
    client.infer("echo", inputs(True), outputs=[triton.InferRequestedOutput("absent")])
except InferenceServerException as e:
    assert e.status() == "400" and '"absent"' in e.message(), e
else:
    raise AssertionError("an unknown output was accepted")
