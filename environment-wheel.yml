# For a wheel that is built against some interpreter's own PyTorch. Nothing here is needed once it is built.
name: lvzoo-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.*
  - libstdcxx-devel_linux-64=12.*  # the oldest C++ runtime that the wheel runs with
  - libgcc-devel_linux-64=12.*
  - sysroot_linux-64=2.28  # and the oldest glibc
  - lld=22.*
  - cmake=4.*
  - ninja=1.*
  - ccache=4.*
  - cli11=2.*
  - fmt=12.*
  - inja=3.*
  - libboost-headers=1.*
  - libhwy=1.*
  - libpng=1.6.*
  - libutf8proc=2.*
  - nlohmann_json=3.*
  - tomlplusplus=3.*
  - zlib=1.*
