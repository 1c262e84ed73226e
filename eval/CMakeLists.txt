gyrus_layer(eval PUBLIC gyrus_data gyrus_weights
            PRIVATE gyrus_optim nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX deps::stb deps::deflate)
