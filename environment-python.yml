# For `make test-python` alone: stock PyTorch, to load exports the way their users do.
name: lvzoo-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13.*
  - pytorch=2.14.*=cpu_mkl*
  - numpy=2.5.*
  - safetensors=0.7.*
  - pytest=9.1.*
  - ruff=0.16.*
  - mypy=1.20.*
