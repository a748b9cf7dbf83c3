# For `make python`, and for the tests and checks that are written in Python.
name: lvzoo-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13.*
  - pytorch=2.14.*=cpu_mkl*
  - numpy=2.5.*
  - pandas
  - polars
  - scikit-learn
  - pip
  - scikit-build-core=1.*
  - safetensors=0.7.*
  - pytest=9.1.*
  - ruff=0.16.*
  - mypy=1.20.*
