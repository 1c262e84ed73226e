gyrus_layer(diagnostics PUBLIC gyrus_optim PRIVATE OpenMP::OpenMP_CXX)
