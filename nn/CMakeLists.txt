gyrus_layer(nn PUBLIC gyrus_all_kernels PRIVATE OpenMP::OpenMP_CXX)
