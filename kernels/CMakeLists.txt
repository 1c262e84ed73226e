gyrus_layer(kernels EXCEPT cuda PUBLIC gyrus_base PRIVATE deps::dnnl OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_options(gyrus_kernels PRIVATE $<$<CONFIG:Release>:-O3> -ffp-contract=fast)
if(GYRUS_UNSANITIZED_KERNELS) # see scripts/sanitize
  target_compile_options(gyrus_kernels PRIVATE -O3 -fno-sanitize=all)
endif()

# Kernels register themselves and nothing names them, so the linker must be told to keep them.
add_library(gyrus_all_kernels INTERFACE)
target_link_options(gyrus_all_kernels INTERFACE
                    "LINKER:--whole-archive,$<TARGET_FILE:$<TARGET_NAME:gyrus_kernels>>,--no-whole-archive")
target_link_libraries(gyrus_all_kernels INTERFACE gyrus_kernels)

if(GYRUS_CUDA)
  add_subdirectory(cuda)
endif()
