# The kernels and their tests under ASan and UBSan. `make test-sanitizers` builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(lvzoo_sanitizers LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)

find_package(Torch REQUIRED)
find_package(hwy REQUIRED)
find_package(Catch2 3 REQUIRED)

file(REAL_PATH "${PROJECT_SOURCE_DIR}/../.." root)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/lvzoo")
file(CREATE_LINK "${root}/core" "${PROJECT_BINARY_DIR}/include/lvzoo/core" SYMBOLIC)

# Joined, LibTorch's headers are parsed once. The loops include themselves for each instruction set, so they stay apart.
file(GLOB joined CONFIGURE_DEPENDS "${root}/core/kernels/*.cpp" "${root}/core/kernels/structures/*.cpp"
     "${root}/tests/core/kernels/*_test.cpp")
file(GLOB loops CONFIGURE_DEPENDS "${root}/core/kernels/simd/*.cpp")
add_executable(kernel_tests ${joined} ${loops})
set_target_properties(kernel_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(${loops} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(kernel_tests PRIVATE "${PROJECT_BINARY_DIR}/include")
target_link_libraries(kernel_tests PRIVATE torch hwy::hwy Catch2::Catch2WithMain)
