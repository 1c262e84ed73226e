#include "kernels/cuda/launcher.cuh"
#include "kernels/cuda/precision.h"
#include "kernels/portable/catalogue.h"

namespace gyrus::cuda {
namespace {

// A weight gradient by taps is put back in order where it was made, so that the main stream need not wait.
Stream stream_for(const Call& call) {
  const bool ends_a_gradient = call.op == op::ReverseAxes::kName && call.outputs[0].shape.h == 3;
  return ends_a_gradient ? Stream::kSide : Stream::kMain;
}

template <class Op>
Kernel prepare_portable(const Call& call, Context& context) {
  const Stream stream = stream_for(call);
  Kernel kernel = with_type(call.precision(), [&]<class T>() {
    return portable::make_kernel<Op, T, Launcher<T>>(call, context.queue(stream));
  });
  kernel.stream = stream;
  return kernel;
}

template <class... Ops>
bool add_portable(portable::OpList<Ops...>, bool (*accepts)(const Call&)) {
  return (Kernels::add(portable::implementation<Ops>(accepts, prepare_portable<Ops>)) && ...);
}

const bool portable_registered =
    add_portable(portable::OpsWithEpilogue(), portable::accepts_with_epilogue) &&
    add_portable(portable::OpsWithoutEpilogue(), portable::accepts_without_epilogue);

}  // namespace
}  // namespace gyrus::cuda
