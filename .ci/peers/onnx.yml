# ONNX and its runtime, for CI and the benchmarks. The runtime has no build for Python 3.15 yet.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14
  - pip
  - pip:
      - ml_dtypes==0.7.0
      - numpy==2.6.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - safetensors==0.8.0
