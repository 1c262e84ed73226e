gyrus_tests(cuda_shim gyrus_device_checks deps::cuda_headers GTest::gmock)

# The back end's calls to the libraries are compiled as they are, and reach libraries.cpp.
set(as_they_are conv/conv_cudnn.cpp conv/conv_problem.cpp conv/gemm_cublas.cpp conv/unfused.cpp crop_on_host.cpp
                first_use/autotuner.cpp first_use/call_key.cpp first_use/kernel_choice.cpp first_use/trials.cpp)
list(TRANSFORM as_they_are PREPEND ${PROJECT_SOURCE_DIR}/kernels/cuda/)
target_sources(cuda_shim_tests PRIVATE ${as_they_are})

set(sanitizers -fsanitize=address,alignment -fno-sanitize-recover=all)
target_compile_options(cuda_shim_tests PRIVATE ${sanitizers} -Wno-unknown-pragmas)
target_link_options(cuda_shim_tests PRIVATE ${sanitizers})
set_source_files_properties(kernels.cpp mma_kernels.cpp libraries.cpp fibers.cpp probe.cpp PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(matrix_instructions.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
