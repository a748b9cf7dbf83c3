cmake_minimum_required(VERSION 3.25)
project(load_export LANGUAGES C CXX)

find_package(Torch REQUIRED)

add_executable(load_export load.cpp)
target_compile_features(load_export PRIVATE cxx_std_20)
target_link_libraries(load_export PRIVATE torch)
