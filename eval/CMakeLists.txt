gyrus_layer(eval PUBLIC gyrus_all_models
            PRIVATE gyrus_diagnostics nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX deps::stb deps::deflate)
