# The interpreter's PyTorch as the target `torch`. Its own CMake files demand a CUDA toolkit, which lvzoo does not need:
# it calls only the CPU library, and `import torch` loads the rest.
find_path(TORCH_HEADERS torch/library.h PATHS "${TORCH_FOLDER}/include" "${PYTHON_PREFIX}/include" NO_DEFAULT_PATH REQUIRED)
set(TORCH_INCLUDE_DIRS "${TORCH_HEADERS}" "${TORCH_HEADERS}/torch/csrc/api/include")
add_library(torch INTERFACE IMPORTED)
target_include_directories(torch INTERFACE ${TORCH_INCLUDE_DIRS})
target_link_libraries(torch INTERFACE "${TORCH_FOLDER}/lib/libtorch_cpu.so" "${TORCH_FOLDER}/lib/libc10.so")

# PyTorch may bring the headers of another fmt, so neither's library is linked.
add_library(fmt::fmt INTERFACE IMPORTED)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
