find_package(CLI11 REQUIRED)
gyrus_layer(apps PUBLIC gyrus_training PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX deps::stb)
# Parsing options takes no time to run and, optimised, a long time to compile.
set_source_files_properties(segmentation/commands.cpp engine/commands.cpp command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(gyrus main.cpp)
target_link_libraries(gyrus PRIVATE gyrus_apps)
# Debian's libnifti2 has a RUNPATH, so it would miss the portable archive's libznz unless the program loads that.
target_link_options(gyrus PRIVATE LINKER:--no-as-needed)
foreach(module ${GYRUS_MODULES})
  if(TARGET ${module})
    add_dependencies(gyrus ${module})
  endif()
endforeach()
