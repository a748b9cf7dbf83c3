# The extension module lvzoo._core. pip runs this through packaging/backend.py, which says where PyTorch is.
cmake_minimum_required(VERSION 3.25)
project(lvzoo_python LANGUAGES C CXX)

set(LVZOO_BUILD "" CACHE PATH "A build folder whose library to use; if empty, the library is built here")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH checkout)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_library(TORCH_PYTHON torch_python PATHS "${TORCH_FOLDER}/lib" NO_DEFAULT_PATH REQUIRED)
find_path(PYBIND11_HEADERS pybind11/pybind11.h PATHS "${TORCH_FOLDER}/include" "${PYTHON_PREFIX}/include"
          NO_DEFAULT_PATH REQUIRED)
if(NOT LVZOO_BUILD)
  include(torch.cmake)
endif()
include("${checkout}/cmake/dependencies.cmake")

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
Python_add_library(_core MODULE WITH_SOABI ${bindings})
if(LVZOO_BUILD)
  # That library may use MPI. This copy of its one file that does is built without, and the linker takes it first.
  target_sources(_core PRIVATE "${checkout}/train/fit/mpi/cluster.cpp")
  target_include_directories(_core PRIVATE "${LVZOO_BUILD}/include")
  target_link_libraries(_core PRIVATE "${LVZOO_BUILD}/liblvzoo.a" torch fmt::fmt nlohmann_json::nlohmann_json hwy::hwy
                                      PNG::PNG utf8proc::utf8proc ZLIB::ZLIB Threads::Threads)
else()
  set(LVZOO_MPI OFF CACHE BOOL "")
  add_subdirectory("${checkout}" library EXCLUDE_FROM_ALL)
  target_link_libraries(_core PRIVATE lvzoo)
endif()
target_compile_options(_core PRIVATE -idirafter "${PYBIND11_HEADERS}")
target_link_libraries(_core PRIVATE "${TORCH_PYTHON}")
target_link_options(_core PRIVATE "LINKER:--exclude-libs,ALL" "LINKER:--as-needed")
set(library_path "$ORIGIN/lib:$ORIGIN/../torch/lib:$ORIGIN/../../..")
set_target_properties(_core PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH "${library_path}")

# The wheel brings the small libraries that an environment with PyTorch does not have.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE library_folders)
install(TARGETS _core RUNTIME_DEPENDENCY_SET small_libraries LIBRARY DESTINATION lvzoo)
install(RUNTIME_DEPENDENCY_SET small_libraries PRE_INCLUDE_REGEXES "^lib(fmt|hwy|png|utf8proc)" PRE_EXCLUDE_REGEXES "."
        DIRECTORIES ${library_folders} LIBRARY DESTINATION lvzoo/lib)
# The compiler adds its own environment to the path, and that may be gone, or someone else's, by the time of use.
install(CODE "file(RPATH_SET FILE \"\${CMAKE_INSTALL_PREFIX}/lvzoo/$<TARGET_FILE_NAME:_core>\" NEW_RPATH [[${library_path}]])")
file(CONFIGURE OUTPUT _built_for.py CONTENT "TORCH = \"${TORCH_RELEASE}\"\n")
install(FILES "${PROJECT_BINARY_DIR}/_built_for.py" DESTINATION lvzoo)
