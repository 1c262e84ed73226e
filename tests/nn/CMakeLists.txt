gyrus_tests(nn gyrus_diagnostics)
