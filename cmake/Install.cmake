# The component `program` is all that it takes to run gyrus; `library` adds what find_package(gyrus) needs.
set(doc_dir share/doc/gyrus)
set(package_dir lib/cmake/gyrus)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS gyrus DESTINATION bin)
foreach(module ${GYRUS_MODULES})
  if(TARGET ${module})
    install(TARGETS ${module} DESTINATION ${GYRUS_MODULE_DIR})
  endif()
endforeach()
install(DIRECTORY configs DESTINATION share/gyrus)
# The program has these compiled in. The files are for other tools.
install(FILES weights/glioma.h5 weights/brain.h5 DESTINATION share/gyrus/weights)
install(PROGRAMS scripts/fetch-imagenet DESTINATION share/gyrus)
install(FILES README.md CHANGELOG.md LICENSE THIRD_PARTY.md DESTINATION ${doc_dir})
install(FILES LICENSE DESTINATION ${doc_dir} RENAME copyright) # where Debian looks for it
install(DIRECTORY docs examples DESTINATION ${doc_dir})

include(cmake/Notices.cmake)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
foreach(library ${GYRUS_LAYERS} all_kernels all_models apps program)
  set_target_properties(gyrus_${library} PROPERTIES EXPORT_NAME ${library})
  install(TARGETS gyrus_${library} EXPORT gyrusTargets ARCHIVE DESTINATION ${GYRUS_MODULE_DIR}
          INCLUDES DESTINATION include)
endforeach()
install(CODE "set(source [[${PROJECT_SOURCE_DIR}]])\nset(staging [[${PROJECT_BINARY_DIR}/package]])")
install(SCRIPT cmake/InstallHeaders.cmake)
install(EXPORT gyrusTargets NAMESPACE gyrus:: DESTINATION ${package_dir})

include(CMakePackageConfigHelpers)
configure_file(cmake/gyrusConfig.cmake.in package/gyrusConfig.cmake @ONLY)
write_basic_package_version_file(package/gyrusConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/gyrusConfig.cmake ${PROJECT_BINARY_DIR}/package/gyrusConfigVersion.cmake
              cmake/Dependencies.cmake cmake/CheckNvcc.cmake DESTINATION ${package_dir})

# scripts/package adds the .deb's Depends, which are the program's alone: each module is optional.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Gyrus authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "brain tumour segmentation in MRI, for research")
set(CPACK_PACKAGE_DESCRIPTION "Trains, applies and evaluates segmentation networks on a CPU or an NVIDIA GPU,
with its own training engine, which C++ programs can also use.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, libdnnl-dev, libhdf5-dev, libnifti2-dev, libniftiio-dev, libznz-dev, \
libdeflate-dev, libxxhash-dev, zlib1g-dev, nlohmann-json3-dev, libfmt-dev, libstb-dev")
include(CPack)
