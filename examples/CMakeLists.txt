# A project of its own, which uses an installed Gyrus. See README.md.
cmake_minimum_required(VERSION 4.4)
project(gyrus_examples CXX)

find_package(gyrus 0.3 REQUIRED)

add_executable(small_network small_network.cpp)
target_link_libraries(small_network PRIVATE gyrus::optim)

add_executable(segment_case segment_case.cpp)
target_link_libraries(segment_case PRIVATE gyrus::eval)

add_executable(gyrus_with_residual new_network.cpp)
target_link_libraries(gyrus_with_residual PRIVATE gyrus::program)

add_executable(new_op new_op/main.cpp new_op/swish_cpu.cpp)
target_link_libraries(new_op PRIVATE gyrus::diagnostics)

# A plugin needs only the headers: the program that loads it has the code.
add_library(my_kernel MODULE plugin/my_kernel.cpp)
target_link_libraries(my_kernel PRIVATE $<COMPILE_ONLY:gyrus::base> OpenMP::OpenMP_CXX)

add_library(my_network MODULE new_network.cpp)
target_link_libraries(my_network PRIVATE $<COMPILE_ONLY:gyrus::base>)
set_target_properties(my_kernel my_network PROPERTIES PREFIX "")

gyrus_check_nvcc()
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  target_sources(new_op PRIVATE new_op/swish_cuda.cu)
  add_library(my_cuda_kernel MODULE plugin/my_kernel.cu)
  target_link_libraries(my_cuda_kernel PRIVATE $<COMPILE_ONLY:gyrus::base>)
  set_target_properties(my_cuda_kernel PROPERTIES PREFIX "" CUDA_STANDARD 20)
  # Shared, so that the program and the CUDA module use one copy of the run-time library.
  set_target_properties(new_op my_cuda_kernel PROPERTIES CUDA_ARCHITECTURES 80 CUDA_RUNTIME_LIBRARY Shared)
endif()
