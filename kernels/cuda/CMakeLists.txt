include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
if(GYRUS_CUDA_MISSING)
  message(STATUS "The CUDA back end will not be built: ${GYRUS_CUDA_MISSING}")
  return()
endif()
message(STATUS "The CUDA back end will be built with CUDA ${CUDAToolkit_VERSION} and ${CUDNN_LIBRARY}")

set(CMAKE_CUDA_STANDARD 20)

# Objects, because kernels register themselves and the tests link them too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(gyrus_cuda_objects OBJECT ${sources})
target_link_libraries(gyrus_cuda_objects PUBLIC deps::cuda gyrus_base)
set_target_properties(gyrus_cuda_objects PROPERTIES CUDA_ARCHITECTURES OFF CUDA_RUNTIME_LIBRARY None
                      CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)

# Later chips need no instruction that sm_90 lacks, so its pass of the compiler serves them and the PTX.
set(later_chips sm_90,compute_90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
  string(APPEND later_chips ,sm_100,sm_120)
endif()
set(GYRUS_CUDA_CODE "" CACHE STRING "One chip to compile for, such as 90, which is quicker; by default all")
if(GYRUS_CUDA_CODE)
  set(nvcc_options --generate-code=arch=compute_${GYRUS_CUDA_CODE},code=sm_${GYRUS_CUDA_CODE})
else()
  set(nvcc_options --generate-code=arch=compute_80,code=sm_80 --generate-code=arch=compute_90,code=[${later_chips}])
endif()
# fmt 9 switches constexpr off under nvcc, and then fails to compile as C++20.
list(APPEND nvcc_options --extended-lambda -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers
     -DFMT_USE_CONSTEXPR=1)
if(GYRUS_WERROR)
  list(APPEND nvcc_options -Xcompiler=-Werror)
endif()
target_compile_options(gyrus_cuda_objects PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")

# cudnn-frontend only describes graphs, so optimising it would buy nothing for a much longer build.
set_source_files_properties(conv/conv_plan.cpp PROPERTIES COMPILE_OPTIONS -O0
                            COMPILE_DEFINITIONS CUDNN_FRONTEND_SKIP_JSON_LIB)

add_library(gyrus_cuda MODULE)
target_link_libraries(gyrus_cuda PRIVATE gyrus_cuda_objects)
target_link_options(gyrus_cuda PRIVATE LINKER:--no-undefined)
set_target_properties(gyrus_cuda PROPERTIES LINKER_LANGUAGE CXX CUDA_RUNTIME_LIBRARY None)
