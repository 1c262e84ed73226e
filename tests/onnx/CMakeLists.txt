# The program that tests/python/test_onnx.py gets its models from.
add_executable(onnx_test_models models.cpp own_networks.cpp)
target_compile_options(onnx_test_models PRIVATE -O0)
target_link_libraries(onnx_test_models PRIVATE gyrus_apps)
