# libFuzzer targets for the parsers. A project of its own, since it needs Clang and sanitizers but no LibTorch.
cmake_minimum_required(VERSION 3.25)
project(lvzoo_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -O1 -gline-tables-only
                    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=fuzzer,address,undefined)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(utf8proc REQUIRED)
find_package(ZLIB REQUIRED)

file(REAL_PATH "${PROJECT_SOURCE_DIR}/../.." root)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/lvzoo")
foreach(folder core train)
  file(CREATE_LINK "${root}/${folder}" "${PROJECT_BINARY_DIR}/include/lvzoo/${folder}" SYMBOLIC)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${root}/train/data/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(read|bars|sentences)\\.cpp$")  # the built-in sets take no input
add_library(parsers STATIC ${sources} "${root}/train/store/safetensors.cpp")
target_include_directories(parsers PUBLIC "${PROJECT_BINARY_DIR}/include" "${root}")
target_link_libraries(parsers PUBLIC fmt::fmt nlohmann_json::nlohmann_json utf8proc::utf8proc ZLIB::ZLIB)

foreach(name arrays safetensors tables text)
  add_executable(${name} ${name}_fuzz.cpp)
  target_link_libraries(${name} PRIVATE parsers)
endforeach()
