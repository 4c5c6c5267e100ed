# Triton and its client, for CI and the benchmarks. The server needs NumPy 1,
# whose last build is for Python 3.12.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pip:
      - ml_dtypes==0.5.4
      - nvidia-pytriton==0.7.0
      - tritonclient[http]==2.76.0
