gyrus_layer(kernels EXCEPT cuda PUBLIC gyrus_base PRIVATE deps::dnnl OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
target_compile_options(gyrus_kernels PRIVATE $<$<CONFIG:Release>:-O3> -ffp-contract=fast)
if(GYRUS_UNSANITIZED_KERNELS) # see scripts/sanitize
  target_compile_options(gyrus_kernels PRIVATE -O3 -fno-sanitize=all)
endif()

gyrus_keep_registrations(all_kernels kernels)

if(GYRUS_CUDA)
  add_subdirectory(cuda)
endif()
