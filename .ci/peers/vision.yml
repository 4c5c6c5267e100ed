# torchvision, for the benchmark of image pipelines. It has an environment of its
# own because conda-forge has no build of it for the PyTorch in torch.yml.
channels: [conda-forge, nodefaults]
dependencies:
  - torchvision=0.28.0=cpu*
  - ml_dtypes
  - numpy
  - pip
  - pip:
      - opencv-python-headless==5.1.0.95
      - transformers==5.27.1
