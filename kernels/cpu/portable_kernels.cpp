#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/launcher.h"
#include "kernels/cpu/precision.h"
#include "kernels/portable/catalogue.h"

namespace gyrus::cpu {
namespace {

template <class Op>
Kernel prepare(const Call& call, Context&) {
  return with_type_of(call, [&]<class T>() { return portable::make_kernel<Op, T, LauncherOf<T>>(call); });
}

template <class... Ops>
bool add(portable::OpList<Ops...>, bool (*accepts)(const Call&)) {
  return (Kernels::add(portable::implementation<Ops>(accepts, prepare<Ops>, fp32_and_bf16())) && ...);
}

const bool registered = add(portable::OpsWithEpilogue(), portable::accepts_with_epilogue) &&
                        add(portable::OpsWithoutEpilogue(), portable::accepts_without_epilogue);

}  // namespace
}  // namespace gyrus::cpu
