# cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH="LVZOO_PREFIX;LIBTORCH_PREFIX"
cmake_minimum_required(VERSION 3.25)
project(lvzoo_examples C CXX)

# With -DLVZOO_GIT=URL, lvzoo is fetched and built here instead of found.
if(LVZOO_GIT)
  include(FetchContent)
  FetchContent_Declare(lvzoo GIT_REPOSITORY "${LVZOO_GIT}" GIT_TAG HEAD)
  FetchContent_MakeAvailable(lvzoo)
else()
  find_package(lvzoo REQUIRED)
endif()

foreach(example train_from_cpp new_model new_estimator)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE lvzoo::lvzoo)
endforeach()
