"""Becomes a Triton server with one model, which returns its inputs.

The arguments are an empty folder and a port on loopback. HTTP is the only endpoint.
"""

import importlib.util
import os
import sys
from pathlib import Path

MODEL = """
import triton_python_backend_utils as utils

class TritonPythonModel:
    def execute(self, requests):
        return [utils.InferenceResponse(r.inputs()) for r in requests]
"""
TYPES = "BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 FP16 BF16 FP32 FP64 BYTES".split()

folder, port = Path(sys.argv[1]), sys.argv[2]
triton = Path(importlib.util.find_spec("pytriton").origin).parent / "tritonserver"
version = f"{sys.version_info.major}.{sys.version_info.minor}"
stub = "triton_python_backend_stub"

config = 'backend: "python"\ninstance_group { kind: KIND_CPU }\n'
for name in TYPES:
    fields = f'name: "{name}" data_type: TYPE_{name.replace("BYTES", "STRING")} dims: [-1, -1]'
    config += f"input {{ {fields} optional: true }}\noutput {{ {fields} }}\n"
model = folder / "models" / "echo"
(model / "1").mkdir(parents=True)
(model / "1" / "model.py").write_text(MODEL)
(model / "config.pbtxt").write_text(config)

# The wheel has a stub for each version of Python, and Triton wants one beside the backend.
backend = folder / "backends" / "python"
backend.mkdir(parents=True)
for path in [*triton.glob("backends/python/*.*"), triton / "python_backend_stubs" / version / stub]:
    (backend / path.name).symlink_to(path)

server = triton / "bin" / "tritonserver"
os.execve(
    server,
    [
        server,
        f"--model-repository={model.parent}",
        f"--backend-directory={backend.parent}",
        "--disable-auto-complete-config",
        "--http-address=127.0.0.1",
        f"--http-port={port}",
        "--allow-grpc=false",
        "--allow-metrics=false",
        "--allow-sagemaker=false",
        "--allow-vertex-ai=false",
        "--exit-timeout-secs=5",
    ],
    {"PATH": os.defpath, "PYTHONHOME": sys.prefix, "LD_LIBRARY_PATH": f"{sys.prefix}/lib"},
)
