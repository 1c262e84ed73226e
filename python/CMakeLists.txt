# Configured only by pip, through pyproject.toml. Everything is installed into the package's folder.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind 3.1 CONFIG REQUIRED)

nanobind_add_module(_core core.cpp NB_DOMAIN gyrus NB_SUPPRESS_WARNINGS NOMINSIZE)
target_link_libraries(_core PRIVATE gyrus_apps)
# The binding takes no time to run and, optimised, a long time to compile. nanobind's warnings are not ours to mend.
target_compile_options(nanobind-static PUBLIC -O0 PRIVATE -w)

set(libraries _core)
if(TARGET gyrus_cuda)
  add_dependencies(_core gyrus_cuda)
  list(APPEND libraries gyrus_cuda)
endif()
# By the time that Gyrus is imported, NumPy or PyTorch has loaded a libstdc++, often an older one than ours. A
# process can have only one of that name, so each library has its own inside it. It must be this compiler's, and not
# that of the older one which nvcc may use.
list(TRANSFORM CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES PREPEND -L OUTPUT_VARIABLE own_folders_first)
set_property(TARGET ${libraries} APPEND PROPERTY LINK_OPTIONS -static-libstdc++ ${own_folders_first}
             LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS ${libraries} DESTINATION .)

set(doc_dir .)
include(${PROJECT_SOURCE_DIR}/cmake/Notices.cmake)
file(GLOB nanobind_notice ${NB_DIR}-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_notice} DESTINATION third-party RENAME nanobind)
set(GYRUS_BUNDLED_NOTICES "" CACHE PATH "The notices of the libraries that scripts/package adds to the wheel")
if(EXISTS "${GYRUS_BUNDLED_NOTICES}")
  install(DIRECTORY ${GYRUS_BUNDLED_NOTICES}/ DESTINATION third-party)
endif()
