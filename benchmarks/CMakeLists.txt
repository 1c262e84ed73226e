# Objects, because kernels register themselves and the tests link them too.
add_library(gyrus_ladders OBJECT kernels/ladders/ladders.cpp)
target_link_libraries(gyrus_ladders PUBLIC gyrus_diagnostics)

file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp kernels/ladders/cpu_*.cpp)
add_library(gyrus_kernel_benchmarks OBJECT ${sources})
target_link_libraries(gyrus_kernel_benchmarks PUBLIC gyrus_diagnostics OpenMP::OpenMP_CXX)

find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  message(STATUS "gyrus_benchmarks will not be built: Google Benchmark was not found")
  return()
endif()
add_executable(gyrus_benchmarks main.cpp)
target_link_libraries(gyrus_benchmarks PRIVATE gyrus_kernel_benchmarks gyrus_ladders gyrus_apps benchmark::benchmark)

if(TARGET gyrus_cuda)
  # A language and its options belong to the folder that enabled it, so they are borrowed from the back end's.
  enable_language(CUDA)
  get_target_property(nvcc_options gyrus_cuda_objects COMPILE_OPTIONS)
  target_compile_options(gyrus_benchmarks PRIVATE "${nvcc_options}")
  target_sources(gyrus_benchmarks PRIVATE kernels/ladders/cuda_rungs.cu)
  add_dependencies(gyrus_benchmarks gyrus_cuda)
  set_target_properties(gyrus_benchmarks PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES OFF CUDA_RUNTIME_LIBRARY Shared)
endif()
