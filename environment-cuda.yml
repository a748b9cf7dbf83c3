# For `make cuda`. LibTorch's CMake files need nvcc, which brings a GCC that it accepts as its host compiler.
name: lvzoo-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch>=2.10=cuda*_mkl*
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-libraries-dev
  - cuda-nvtx-dev
  - clangxx=22.*
  - lld=22.*
  - cmake=4.*
  - ninja=1.*
  - ccache=4.*
  - catch2=3.*
  - cli11=2.*
  - fmt=12.*
  - inja=3.*
  - libboost-headers=1.*
  - libhwy=1.*
  - libpng=1.6.*
  - libutf8proc=2.*
  - mpich=5.*
  - nlohmann_json=3.*
  - rapidcheck=2023.*
  - sysroot_linux-64=2.28  # the oldest glibc that the program runs on
  - tomlplusplus=3.*
  - zlib=1.*
