#pragma once

#include "kernels/ops.h"
#include "kernels/portable/launcher.h"

namespace gyrus::portable {

template <class T, class Launcher>
void run(const op::Add&, const Call& call, Launcher& launcher) {
  const View<T> a(call.inputs[0]), b(call.inputs[1]);
  const Result<T> y(call);
  launcher.map(Packs{a.shape}, [=] GYRUS_BODY(auto at) { y.set(at, a(at) + b(at)); });
}

template <class T, class Launcher>
void run(const op::AddBias&, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]);
  const View<float> bias(call.inputs[1]);
  const Result<T> y(call);
  launcher.map(Packs{x.shape}, [=] GYRUS_BODY(auto at) { y.set(at, x(at) + bias.per_channel(at)); });
}

template <class T, class Launcher>
void run(const op::BiasGradient&, const Call& call, Launcher& launcher) {
  const View<T> dy(call.inputs[0]);
  const View<float> dbias(call.outputs[0]);
  launcher.sum(
      Packs{dy.shape}, kTerms<1>, [=] GYRUS_BODY(auto at, auto* sums) { sums[0] += dy(at); },
      [=] GYRUS_BODY(int channel, const float* totals) { dbias.set_scalar(0, channel, totals[0]); });
}

template <class T, class Launcher>
void run(const op::Relu& settings, const Call& call, Launcher& launcher) {
  const View<T> x(call.inputs[0]), y(call.outputs[0]);
  const Activation activation = settings.activation;
  launcher.map(Packs{x.shape}, [=] GYRUS_BODY(auto at) { y.set(at, activate(activation, x(at))); });
}

template <class T, class Launcher>
void run(const op::ReluGradient& settings, const Call& call, Launcher& launcher) {
  const View<T> dy(call.inputs[0]), y(call.inputs[1]), dx(call.outputs[0]);
  const Activation activation = settings.activation;
  launcher.map(Packs{y.shape},
               [=] GYRUS_BODY(auto at) { dx.set(at, activation_gradient(activation, y(at), dy(at))); });
}

}  // namespace gyrus::portable
