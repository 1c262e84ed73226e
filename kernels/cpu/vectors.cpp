#include "kernels/cpu/vectors.h"

#include <oneapi/dnnl/dnnl.h>

namespace gyrus::cpu {
namespace {

bool has(unsigned wanted) {
  static const unsigned isa = dnnl_get_effective_cpu_isa();
  return (isa & wanted) == wanted;
}

}  // namespace

int vector_width() { return has(dnnl_cpu_isa_avx512_core) ? 16 : has(dnnl_cpu_isa_avx2) ? 8 : 4; }

bool has_bf16_instructions() { return has(dnnl_cpu_isa_avx512_core_bf16); }

bool has_matrix_tiles() { return has(dnnl_cpu_isa_avx512_core_amx); }

}  // namespace gyrus::cpu
