cmake_minimum_required(VERSION 4.4)
project(gyrus VERSION 0.3.0 LANGUAGES C CXX)

option(GYRUS_CUDA "Build the CUDA back end where a toolkit and cuDNN are found" ON)
option(GYRUS_TESTS "Build the tests where GoogleTest is found" ON)
option(GYRUS_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each layer includes only from those before it.
set(GYRUS_LAYERS base kernels nn optim weights data models diagnostics eval training)
foreach(layer ${GYRUS_LAYERS} cluster apps benchmarks)
  add_subdirectory(${layer})
endforeach()

if(SKBUILD) # pip is building the Python package
  add_subdirectory(python)
  return()
endif()

include(cmake/Install.cmake)

find_package(GTest QUIET)
if(GYRUS_TESTS AND TARGET GTest::gmock)
  enable_testing()
  add_subdirectory(tests)
endif()
