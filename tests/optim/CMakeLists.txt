gyrus_tests(optim gyrus_diagnostics)
