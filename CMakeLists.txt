cmake_minimum_required(VERSION 3.25)
project(lvzoo VERSION 0.1.0 DESCRIPTION "Latent-variable models with interchangeable inference" LANGUAGES C CXX)

option(LVZOO_TESTS "Build the tests, if Catch2 and RapidCheck are found" ${PROJECT_IS_TOP_LEVEL})
option(LVZOO_MPI "Train across MPI ranks, if MPI is found" ON)
option(LVZOO_TORCHSCRIPT "Export TorchScript, if LibTorch has it" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fPIC)

include(cmake/dependencies.cmake)
find_package(CLI11 REQUIRED)
find_package(inja REQUIRED)
find_path(TORCHSCRIPT_HEADERS torch/csrc/jit/api/module.h HINTS ${TORCH_INCLUDE_DIRS})
find_path(BOOST_HEADERS boost/math/distributions/students_t.hpp REQUIRED)
find_path(TOML_HEADERS toml++/toml.h REQUIRED)  # as headers alone, so that the program needs no further library

# Sources include each other as <lvzoo/models/...>, exactly as users of the installed headers do.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/lvzoo")
foreach(folder core models inference train)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/include/lvzoo/${folder}" SYMBOLIC)
endforeach()

file(GLOB embedded CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     models/*/*.torchscript train/export/scripts/* train/data/digits/*.csv train/report/templates/*)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${embedded}" -DOUTPUT=embedded.cpp
          -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${embedded} cmake/embed.cmake
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp models/*.cpp inference/*.cpp train/*.cpp)
list(FILTER sources EXCLUDE REGEX "train/cli/program\\.cpp$")
if(LVZOO_TORCHSCRIPT AND TORCHSCRIPT_HEADERS)
  list(FILTER sources EXCLUDE REGEX "train/export/without_torchscript\\.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "train/export/(torchscript|self_check)\\.cpp$")
endif()
file(GLOB_RECURSE headers CONFIGURE_DEPENDS core/*.h models/*.h inference/*.h train/*.h)
add_custom_command(
  OUTPUT source_digest.cpp
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${sources};${headers}" -DOUTPUT=source_digest.cpp
          -P "${PROJECT_SOURCE_DIR}/cmake/source_digest.cmake"
  DEPENDS ${sources} ${headers} cmake/source_digest.cmake
  COMMENT "Digesting the sources"
  VERBATIM)
set(generated "${PROJECT_BINARY_DIR}/embedded.cpp" "${PROJECT_BINARY_DIR}/source_digest.cpp")
add_library(lvzoo STATIC ${sources} ${generated})
add_library(lvzoo::lvzoo ALIAS lvzoo)
target_compile_features(lvzoo PUBLIC cxx_std_20)
target_include_directories(lvzoo PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>" $<INSTALL_INTERFACE:include>)
target_include_directories(lvzoo SYSTEM PRIVATE "${BOOST_HEADERS}" "${TOML_HEADERS}")
target_link_libraries(
  lvzoo
  PUBLIC torch fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE hwy::hwy PNG::PNG utf8proc::utf8proc ZLIB::ZLIB Threads::Threads
          $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:pantor::inja>)
# FindThreads asks the C compiler, which in a user's project may have a newer glibc that needs no such library.
target_link_libraries(lvzoo INTERFACE pthread)
target_precompile_headers(lvzoo PRIVATE cmake/precompiled.h)
set_property(SOURCE core/version.cpp PROPERTY COMPILE_DEFINITIONS LVZOO_VERSION="${PROJECT_VERSION}")

# Code that loops over bytes and floats itself, without LibTorch, repays full optimization.
file(GLOB_RECURSE loops CONFIGURE_DEPENDS core/kernels/simd/*.cpp core/kernels/*_loops.cpp train/data/*.cpp)
set_source_files_properties(${loops} ${generated} PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                            COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

if(LVZOO_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(LVZOO_MPI AND MPI_FOUND)
  target_link_libraries(lvzoo PRIVATE $<LINK_ONLY:MPI::MPI_CXX> ${CMAKE_DL_LIBS})
  set_source_files_properties(
    train/fit/mpi/cluster.cpp PROPERTIES COMPILE_DEFINITIONS "LVZOO_WITH_MPI;MPICH_SKIP_MPICXX;OMPI_SKIP_MPICXX"
                                 INCLUDE_DIRECTORIES "${MPI_CXX_INCLUDE_DIRS}")
endif()

add_executable(lvzoo_program train/cli/program.cpp)
set_target_properties(lvzoo_program PROPERTIES OUTPUT_NAME lvzoo)
target_link_libraries(lvzoo_program PRIVATE lvzoo)
target_precompile_headers(lvzoo_program REUSE_FROM lvzoo)

if(LVZOO_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/public_headers.cmake)
include(cmake/install.cmake)
