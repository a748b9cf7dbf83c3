find_package(Catch2 3 QUIET)
find_package(rapidcheck QUIET)
if(NOT Catch2_FOUND OR NOT rapidcheck_FOUND)
  message(STATUS "Catch2 3 or RapidCheck is missing, so the tests are left out")
  return()
endif()

# Loads exports with nothing of lvzoo linked in.
add_executable(export_loader train/export/loader.cpp)
target_link_libraries(export_loader PRIVATE torch fmt::fmt nlohmann_json::nlohmann_json)
target_precompile_headers(export_loader REUSE_FROM lvzoo)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(lvzoo_tests ${tests})
target_include_directories(lvzoo_tests PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(lvzoo_tests PRIVATE lvzoo Catch2::Catch2WithMain rapidcheck hwy::hwy PNG::PNG ZLIB::ZLIB)
target_precompile_headers(lvzoo_tests REUSE_FROM lvzoo)
target_compile_definitions(
  lvzoo_tests PRIVATE LVZOO_PROGRAM="$<TARGET_FILE:lvzoo_program>" LVZOO_EXPORT_LOADER="$<TARGET_FILE:export_loader>"
                      LVZOO_SOURCE="${PROJECT_SOURCE_DIR}" LVZOO_MPIEXEC="$<$<BOOL:${MPI_FOUND}>:${MPIEXEC_EXECUTABLE}>")
add_dependencies(lvzoo_tests lvzoo_program export_loader)

# Starting LibTorch takes longer than most test cases, so CTest runs a file at a time. Status 4 means all skipped.
list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
foreach(file IN LISTS tests)
  cmake_path(GET file STEM stem)
  add_test(NAME ${stem} COMMAND lvzoo_tests --filenames-as-tags --rng-seed 1 "[#${stem}]")
  set_tests_properties(${stem} PROPERTIES SKIP_RETURN_CODE 4 TIMEOUT 900 ENVIRONMENT OMP_NUM_THREADS=1)
endforeach()
