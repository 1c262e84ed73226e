gyrus_tests(apps gyrus_apps)
target_compile_definitions(apps_tests PRIVATE GYRUS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_dependencies(apps_tests gyrus)
set(mpiexec "")
if(TARGET gyrus_mpi AND MPIEXEC_EXECUTABLE)
  set(mpiexec ${MPIEXEC_EXECUTABLE})
endif()
set_source_files_properties(process.cpp distributed_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            "GYRUS_PROGRAM=\"$<TARGET_FILE:gyrus>\";GYRUS_MPIEXEC=\"${mpiexec}\"")

# The examples' plugins, and some that are at fault.
foreach(source ../../examples/plugin/my_kernel.cpp ../../examples/new_network.cpp plugins/wrong_kernels.cpp plugins/empty.cpp)
  cmake_path(GET source STEM name)
  add_library(${name}_plugin MODULE ${source})
  target_link_libraries(${name}_plugin PRIVATE $<COMPILE_ONLY:gyrus_base> OpenMP::OpenMP_CXX)
  target_compile_options(${name}_plugin PRIVATE -O0)
  add_dependencies(apps_tests ${name}_plugin)
endforeach()
set_source_files_properties(plugins_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            "GYRUS_PLUGINS=\"$<TARGET_FILE_DIR:empty_plugin>\"")
