find_package(CLI11 REQUIRED)
gyrus_layer(apps PUBLIC gyrus_training PRIVATE $<BUILD_INTERFACE:CLI11::CLI11> nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX deps::stb)
# Parsing options takes no time to run and, optimised, a long time to compile.
set_source_files_properties(segmentation/commands.cpp segmentation/training_commands.cpp engine/commands.cpp command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

# A plugin calls the program's own functions and adds to its registries, so the program exports them.
set(for_plugins LINKER:--export-dynamic-symbol=*gyrus*)

# main() as a library, for a program that adds networks or kernels of its own.
add_library(gyrus_program STATIC main.cpp)
target_link_libraries(gyrus_program PUBLIC gyrus_apps)
target_link_options(gyrus_program INTERFACE ${for_plugins})

add_executable(gyrus main.cpp)
target_link_libraries(gyrus PRIVATE gyrus_apps)
target_link_options(gyrus PRIVATE ${for_plugins})
add_dependencies(gyrus gyrus_program)
# Debian's libnifti2 has a RUNPATH, so it would miss the portable archive's libznz unless the program loads that.
target_link_options(gyrus PRIVATE LINKER:--no-as-needed)
foreach(module ${GYRUS_MODULES})
  if(TARGET ${module})
    add_dependencies(gyrus ${module})
  endif()
endforeach()
