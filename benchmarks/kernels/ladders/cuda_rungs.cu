#include "benchmarks/kernels/ladders/cuda_product_rungs.cuh"
#include "benchmarks/kernels/ladders/cuda_rungs.cuh"

namespace gyrus::cuda::rungs {
namespace {

template <void (*kRun)(const Call&, const Queue&)>
Kernel prepare(const Call& call, Context& context) {
  const std::size_t workspace = call.op == op::MilLoss::kName ? call.inputs[0].shape.n * sizeof(double) : 0;
  return {[queue = context.main](const Call& bound) { kRun(bound, queue); }, workspace};
}

template <void (*kRun)(const Call&, const Queue&)>
bool add(std::string_view op, std::string_view name, bool (*accepts)(const Call&) = ladders::suits_rungs) {
  return Kernels::add({op, name, accepts, prepare<kRun>, ladders::kRungPriority});
}

bool add_product_rungs(std::string_view op) {
  const auto in_16_bits = [](const Call& call) {
    return ladders::suits_product_rungs(call) && size_of(call.precision()) == 2;
  };
  return add<product<false>>(op, "rung1_thread_per_output", ladders::suits_product_rungs) &&
         add<product<true>>(op, "rung2_shared_tiles", ladders::suits_product_rungs) &&
         add<product_on_tensor_cores>(op, "rung3_tensor_cores", in_16_bits);
}

const bool registered =
    add_product_rungs(op::Linear::kName) && add_product_rungs(op::Conv::kName) &&
    add<mil_loss<false>>(op::MilLoss::kName, "rung1_thread_per_image") &&
    add<mil_loss<true>>(op::MilLoss::kName, "rung2_block_per_image") &&
    add<statistics<false>>(op::NormStatistics::kName, "rung1_thread_per_channel") &&
    add<statistics<true>>(op::NormStatistics::kName, "rung2_block_per_channel") &&
    add<adam<Formula::kFirst, Formula::kSecond, Formula::kWeight>>(op::Adam::kName, "rung1_passes") &&
    add<adam<Formula::kAll>>(op::Adam::kName, "rung2_fused");

}  // namespace
}  // namespace gyrus::cuda::rungs
