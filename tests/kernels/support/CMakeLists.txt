gyrus_layer(device_checks PUBLIC gyrus_diagnostics GTest::gtest)
target_compile_options(gyrus_device_checks PRIVATE -O1)
