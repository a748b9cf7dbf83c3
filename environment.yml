name: lvzoo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.*=cpu_mkl*
  - clangxx=22.*
  - clang-tools=22.*
  - compiler-rt=22.*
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
