"""The onnx package's side of peer_test.go.

peer.py write FOLDER   writes every dtype in every encoding
peer.py read           describes each file named on stdin, as JSON
"""
import json
import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def graph(nodes=(), initializers=()):
    return helper.make_graph(list(nodes), "g", [], [], list(initializers))


def constant(name, **value):
    return helper.make_node("Constant", [], [name], **value)


def write(folder):
    rng = np.random.default_rng(1)
    raw, typed = [], []
    for name, number in TensorProto.DataType.items():
        if name in ("UNDEFINED", "STRING") or number > TensorProto.INT2:
            continue
        kind = helper.tensor_dtype_to_np_dtype(number)
        for shape in [(3, 5), (), (2, 0)]:
            values = rng.normal(0, 50, shape)
            if "COMPLEX" in name:
                values = values + 1j * rng.normal(0, 50, shape)
            elif "INT" in name or name == "BOOL":
                values = rng.integers(-(2**63), 2**63, shape) >> (63 if name == "BOOL" else 0)
            elif "E8M0" in name:
                values = abs(values)
            array = np.asarray(values).astype(kind)
            label = f"{name}_{array.size}"
            raw.append(numpy_helper.from_array(array, label))
            typed.append(helper.make_tensor(label, number, shape, array.ravel()))
            onnx.save_tensor(raw[-1], f"{folder}/raw_{label}.pb")
            onnx.save_tensor(typed[-1], f"{folder}/typed_{label}.pb")
    onnx.save(helper.make_model(graph(initializers=raw)), f"{folder}/raw.onnx")
    onnx.save(helper.make_model(graph(constant(t.name, value=t) for t in typed)), f"{folder}/constants.onnx")
    branch = helper.make_node("If", ["c"], ["y"], then_branch=graph(initializers=raw[:9]), else_branch=graph(initializers=typed[9:]))
    plain = [constant("f", value_float=1.5), constant("fs", value_floats=[1.0, -2.0]),
             constant("i", value_int=-3), constant("is", value_ints=[2**40, -1]), constant("s", value_string="text")]
    onnx.save(helper.make_model(graph([branch, *plain])), f"{folder}/nested.onnx")
    for name, one_file in [("together", True), ("apart", False)]:
        onnx.save(helper.make_model(graph(initializers=raw)), f"{folder}/{name}.onnx", save_as_external_data=True,
                  all_tensors_to_one_file=one_file, location=f"{name}.bin", size_threshold=0)


def weights(g):
    for t in g.initializer:
        yield t.name, t
    for node in g.node:
        for a in node.attribute:
            value = helper.get_attribute_value(a)
            if a.type == a.GRAPH:
                yield from weights(value)
            elif node.op_type == "Constant":
                if a.type != a.TENSOR:
                    value = numpy_helper.from_array(np.array(value, np.float32 if "float" in a.name else object if "string" in a.name else np.int64))
                yield node.output[0], value


def describe(t):
    shape = list(t.dims)
    if not shape:  # onnx 1.21 cannot unpack a 2-bit scalar
        t.dims.append(1)
    data = b"" if t.data_type == t.STRING else numpy_helper.from_array(numpy_helper.to_array(t)).raw_data
    return {"Type": TensorProto.DataType.Name(t.data_type), "Shape": shape, "Hex": data.hex()}


def read(path):
    if path.endswith(".pb"):
        root = onnx.load_tensor(path)
        tensors = [(root.name or "tensor", root)]
    else:
        root = onnx.load(path)
        tensors = weights(root.graph)
        if root.producer_name == "tensorbuf":
            onnx.checker.check_model(path, full_check=True)
    return {"Tensors": {name: describe(t) for name, t in tensors}, "Metadata": {p.key: p.value for p in root.metadata_props}}


if sys.argv[1] == "write":
    write(sys.argv[2])
else:
    json.dump({path: read(path) for path in sys.stdin.read().splitlines()}, sys.stdout)
