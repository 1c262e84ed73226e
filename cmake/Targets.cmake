# Each is built where its libraries are found, and loaded at run time (kernels/open_device.h).
set(GYRUS_MODULES gyrus_cuda gyrus_mpi gyrus_nccl)

# Programs find the modules by their RPATH: beside them in the build folder, or in lib/gyrus once installed.
# Unlike a RUNPATH, it also serves the libraries' own libraries, which the portable archive relies on.
set(GYRUS_MODULE_DIR lib/gyrus)
set(CMAKE_INSTALL_RPATH $ORIGIN/../${GYRUS_MODULE_DIR} $ORIGIN)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_link_options(LINKER:--disable-new-dtags)

# gyrus_layer(NAME [EXCEPT subfolder] [PUBLIC library...] [PRIVATE library...])
# One static library from every source file under a folder, so that a new file needs no listing.
function(gyrus_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCEPT "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(FILTER sources EXCLUDE REGEX "^(main\\.cpp$|${arg_EXCEPT}/)")
  add_library(gyrus_${name} STATIC ${sources})
  target_include_directories(gyrus_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                                  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(gyrus_${name} INTERFACE cxx_std_23)
  target_link_libraries(gyrus_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# gyrus_keep_registrations(NAME LAYER): link gyrus_NAME in place of the layer. Kernels and architectures register
# themselves and nothing names them, so the linker must be told to keep them.
function(gyrus_keep_registrations name layer)
  add_library(gyrus_${name} INTERFACE)
  target_link_options(gyrus_${name} INTERFACE
                      "LINKER:--whole-archive,$<TARGET_FILE:$<TARGET_NAME:gyrus_${layer}>>,--no-whole-archive")
  target_link_libraries(gyrus_${name} INTERFACE gyrus_${layer})
endfunction()

# gyrus_tests(NAME library...): the program NAME_tests from every source file of a folder.
function(gyrus_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_tests ${sources})
  # Test bodies gain nothing from optimisation and compile three times faster without it.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} gyrus_test_support GTest::gtest_main)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
