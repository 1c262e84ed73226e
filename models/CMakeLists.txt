gyrus_layer(models PUBLIC gyrus_data gyrus_weights PRIVATE nlohmann_json::nlohmann_json deps::deflate)
gyrus_keep_registrations(all_models models)

# These two are only headers, so a program that links the library needs neither.
include(onnx/schema.cmake)
find_path(GYRUS_PROTOZERO_DIR protozero/pbf_writer.hpp REQUIRED)
target_include_directories(gyrus_models SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated ${GYRUS_PROTOZERO_DIR})
