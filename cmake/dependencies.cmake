# What the library links to, for its own build and for find_package(lvzoo).
if(NOT TARGET torch)  # the Python package brings its own
  find_package(Torch REQUIRED)
  find_package(fmt REQUIRED)
endif()
find_package(nlohmann_json REQUIRED)
find_package(hwy REQUIRED)
find_package(PNG REQUIRED)
find_package(utf8proc REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)

# MPICH's compiler wrapper cannot describe a path that has a space, so there its library is looked for by name.
if(CMAKE_PREFIX_PATH MATCHES " ")
  set(MPI_SKIP_COMPILER_WRAPPER ON)
  set(MPI_CXX_LIB_NAMES mpi)
  find_library(MPI_mpi_LIBRARY mpi)
endif()
