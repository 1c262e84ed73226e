gyrus_layer(diagnostics PUBLIC gyrus_optim gyrus_all_models PRIVATE OpenMP::OpenMP_CXX)
