gyrus_tests(benchmarks gyrus_kernel_benchmarks gyrus_ladders gyrus_apps)

# The GPU's rungs run on the host, as the back end's own kernels do.
target_sources(benchmarks_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests/cuda/shim/fibers.cpp
                                        ${PROJECT_SOURCE_DIR}/tests/cuda/shim/matrix_instructions.cpp)
target_compile_options(benchmarks_tests PRIVATE -Wno-unknown-pragmas)
