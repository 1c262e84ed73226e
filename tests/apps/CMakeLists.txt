gyrus_tests(apps gyrus_apps)
target_compile_definitions(apps_tests PRIVATE GYRUS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_dependencies(apps_tests gyrus)
set(mpiexec "")
if(TARGET gyrus_mpi AND MPIEXEC_EXECUTABLE)
  set(mpiexec ${MPIEXEC_EXECUTABLE})
endif()
set_source_files_properties(process.cpp distributed_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            "GYRUS_PROGRAM=\"$<TARGET_FILE:gyrus>\";GYRUS_MPIEXEC=\"${mpiexec}\"")
