gyrus_layer(training PUBLIC gyrus_eval gyrus_diagnostics PRIVATE nlohmann_json::nlohmann_json deps::deflate)
