gyrus_layer(models PUBLIC gyrus_data gyrus_weights PRIVATE nlohmann_json::nlohmann_json deps::deflate)
gyrus_keep_registrations(all_models models)
