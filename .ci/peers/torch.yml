# PyTorch and its kin, for CI and the benchmarks. PyPI's PyTorch brings gigabytes of
# CUDA, so it comes from conda-forge, whose build decides the version of Python.
channels: [conda-forge, nodefaults]
dependencies:
  - pytorch-cpu=2.14.1
  - ml_dtypes
  - numexpr
  - numpy
  - safetensors
  - pip
  - pip:
      - accelerate==1.16.0
      - compressed-tensors==0.21.0
      - mypy==2.5.0
      - opencv-python-headless==5.1.0.95
      - pillow==13.1.0
      - ruff==0.17.8
      - transformers==5.27.1
