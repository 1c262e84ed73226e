# Finds the CUDA toolkit, cuDNN 9 and cudnn-frontend. Sets GYRUS_CUDA_MISSING to what is absent, if anything.

set(GYRUS_CUDNN_FRONTEND_DIR "" CACHE PATH "The folder that holds cudnn_frontend.h; fetched with pip if empty")
set(cudnn_frontend_version 1.36.0)

# The headers are the same in every wheel, so one is named whatever Python this machine has.
function(gyrus_fetch_cudnn_frontend folder)
  find_package(Python3 QUIET COMPONENTS Interpreter)
  if(EXISTS ${folder}/include/cudnn_frontend.h OR NOT Python3_FOUND)
    return()
  endif()
  execute_process(COMMAND ${Python3_EXECUTABLE} -m pip download --quiet --disable-pip-version-check --no-deps
                          --only-binary=:all: --python-version 3.11 --platform manylinux_2_28_x86_64
                          --dest ${folder} nvidia-cudnn-frontend==${cudnn_frontend_version})
  file(GLOB wheel ${folder}/*.whl)
  if(wheel)
    file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${folder} PATTERNS include/*)
  endif()
endfunction()

find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cublas OR NOT CUDA_cublasLt_LIBRARY OR NOT TARGET CUDA::nvrtc)
  set(GYRUS_CUDA_MISSING "no CUDA toolkit of version 12 or later, with cuBLAS and NVRTC, was found")
  return()
endif()

# The toolkit is found in its usual place even when nvcc is not on the PATH.
set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
include(${CMAKE_CURRENT_LIST_DIR}/CheckNvcc.cmake)
gyrus_check_nvcc()
if(NOT CMAKE_CUDA_COMPILER)
  set(GYRUS_CUDA_MISSING "${CUDAToolkit_NVCC_EXECUTABLE} accepts no C++ compiler here (set CUDAHOSTCXX)")
  return()
endif()
enable_language(CUDA)

find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS}) # a header new in cuDNN 9
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/../lib64)
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  set(GYRUS_CUDA_MISSING "cuDNN 9 was not found (set CUDNN_INCLUDE_DIR and CUDNN_LIBRARY)")
  return()
endif()

find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NOT NVTX_INCLUDE_DIR)
  set(GYRUS_CUDA_MISSING "the toolkit's NVTX headers were not found (set NVTX_INCLUDE_DIR)")
  return()
endif()

set(cudnn_frontend_dir ${GYRUS_CUDNN_FRONTEND_DIR})
if(NOT cudnn_frontend_dir)
  gyrus_fetch_cudnn_frontend(${PROJECT_BINARY_DIR}/cudnn-frontend-${cudnn_frontend_version})
  set(cudnn_frontend_dir ${PROJECT_BINARY_DIR}/cudnn-frontend-${cudnn_frontend_version}/include)
endif()
if(NOT EXISTS ${cudnn_frontend_dir}/cudnn_frontend.h)
  set(GYRUS_CUDA_MISSING "cudnn-frontend was not found (install pip, or set GYRUS_CUDNN_FRONTEND_DIR)")
  return()
endif()

add_library(deps::cuda_headers INTERFACE IMPORTED GLOBAL)
target_include_directories(deps::cuda_headers INTERFACE ${cudnn_frontend_dir} ${CUDNN_INCLUDE_DIR}
                                                        ${NVTX_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
# cuBLAS works only with the cuBLASLt of its own release. It has a RUNPATH, so left to itself it would take one
# from LD_LIBRARY_PATH. Linked here, both are found by the module's RPATH.
add_library(deps::cuda INTERFACE IMPORTED GLOBAL)
target_link_libraries(deps::cuda INTERFACE deps::cuda_headers CUDA::cudart ${CUDA_nvrtc_LIBRARY} CUDA::cublas
                                           ${CUDA_cublasLt_LIBRARY} ${CUDNN_LIBRARY} ${CMAKE_DL_LIBS})
