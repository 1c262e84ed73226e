include(CheckLanguage)

# Sets CMAKE_CUDA_COMPILER if nvcc works. It refuses a GCC newer than itself, and is then offered older ones.
# Hence .cu files, and the headers that they include, are C++20.
function(gyrus_check_nvcc)
  check_language(CUDA)
  foreach(name g++-15 g++-14 g++-13 g++-12)
    unset(host)
    find_program(host ${name} NO_CACHE)
    if(host AND NOT CMAKE_CUDA_COMPILER)
      unset(CMAKE_CUDA_COMPILER)
      unset(CMAKE_CUDA_COMPILER CACHE)
      set(ENV{CUDAHOSTCXX} ${host})
      check_language(CUDA)
    endif()
  endforeach()
endfunction()
