#include <oneapi/dnnl/dnnl.hpp>

#include "kernels/cpu/conv/addend.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/precision.h"

namespace gyrus::cpu {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

// oneDNN's 2D kernels are not those that it has for a depth of 1.
memory::desc describe(const Operand& operand, bool is_2d, bool any_layout = false) {
  const auto [n, h, w, c, d] = operand.shape;
  const auto type = operand.type == DType::kBF16 ? memory::data_type::bf16 : memory::data_type::f32;
  if (is_2d) return {{n, c, h, w}, type, any_layout ? Tag::any : Tag::nhwc};
  return {{n, c, d, h, w}, type, any_layout ? Tag::any : Tag::ndhwc};
}

template <int kUnset>
memory::dims dims_of(op::PerAxis<kUnset> axes, bool is_2d, int less = 0) {
  if (is_2d) return {axes.h - less, axes.w - less};
  return {axes.d - less, axes.h - less, axes.w - less};
}

// With scratchpads of its own, oneDNN would tie a primitive to the thread that made it.
dnnl::primitive_attr attributes(const dnnl::post_ops& epilogue) {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  result.set_post_ops(epilogue);
  return result;
}

// Activations stay channels-last. oneDNN picks the weights' layout, and they are converted at each run.
class Problem {
 public:
  explicit Problem(const ConvCall& conv)
      : x_(describe(conv.x, conv.is_2d())),
        weights_(describe(conv.weights, conv.is_2d(), true)),
        y_(describe(conv.y, conv.is_2d())),
        strides_(dims_of(conv.geometry.stride, conv.is_2d())),
        gaps_(dims_of(conv.geometry.dilation, conv.is_2d(), 1)),
        padding_(dims_of(conv.geometry.padding, conv.is_2d())) {}

  dnnl::convolution_forward::primitive_desc forward(const memory::desc& bias = {},
                                                    const dnnl::post_ops& epilogue = {}) const {
    using Forward = dnnl::convolution_forward;
    constexpr auto kKind = dnnl::prop_kind::forward_training;
#if DNNL_VERSION_MAJOR >= 3
    return Forward::primitive_desc(engine(), kKind, kDirect, x_, weights_, bias, y_, strides_, gaps_,
                                   padding_, padding_, attributes(epilogue));
#else
    return {Forward::desc(kKind, kDirect, x_, weights_, bias, y_, strides_, gaps_, padding_, padding_),
            attributes(epilogue), engine()};
#endif
  }

  template <class Primitive>
  typename Primitive::primitive_desc backward() const {
#if DNNL_VERSION_MAJOR >= 3
    return {engine(), kDirect,  x_,        weights_,      y_, strides_, gaps_,
            padding_, padding_, forward(), attributes({})};
#else
    return {typename Primitive::desc(kDirect, x_, weights_, y_, strides_, gaps_, padding_, padding_),
            attributes({}), engine(), forward()};
#endif
  }

 private:
  static constexpr auto kDirect = dnnl::algorithm::convolution_direct;

  memory::desc x_, weights_, y_;
  memory::dims strides_, gaps_, padding_;
};

// A primitive with its arguments. Its workspace holds the weights in oneDNN's layout, then the scratchpad.
class Convolution {
 public:
  Convolution(const dnnl::primitive_desc& chosen, const memory::desc& blocked, const ConvCall& conv, int role)
      : primitive_(chosen),
        engine_name_(chosen.impl_info_str()),
        plain_(describe(conv.weights, conv.is_2d()), engine(), nullptr),
        blocked_(argument(role, blocked)),
        scratchpad_(argument(DNNL_ARG_SCRATCHPAD, chosen.scratchpad_desc())),
        writes_weights_(role == DNNL_ARG_DIFF_WEIGHTS),
        reorder_arguments_{{DNNL_ARG_FROM, writes_weights_ ? blocked_ : plain_},
                           {DNNL_ARG_TO, writes_weights_ ? plain_ : blocked_}},
        blocked_bytes_(round_up<std::size_t>(blocked.get_size(), 256)) {
    const dnnl::reorder::primitive_desc conversion(reorder_arguments_[DNNL_ARG_FROM],
                                                   reorder_arguments_[DNNL_ARG_TO], attributes({}));
    reorder_ = dnnl::reorder(conversion);
    reorder_scratchpad_ = reorder_arguments_[DNNL_ARG_SCRATCHPAD] =
        memory(conversion.scratchpad_desc(), engine(), nullptr);
  }

  memory argument(int role, const memory::desc& layout) {
    return arguments_[role] = memory(layout, engine(), nullptr);
  }

  void run(void* weights, void* workspace) const {
    plain_.set_data_handle(weights);
    blocked_.set_data_handle(workspace);
    for (const memory* scratchpad : {&scratchpad_, &reorder_scratchpad_})
      scratchpad->set_data_handle(static_cast<std::byte*>(workspace) + blocked_bytes_);
    if (!writes_weights_) reorder_.execute(stream_, reorder_arguments_);
    primitive_.execute(stream_, arguments_);
    if (writes_weights_) reorder_.execute(stream_, reorder_arguments_);
    stream_.wait();
  }

  Kernel kernel(std::function<void(const Call&)> launch) const {
    return {std::move(launch),
            blocked_bytes_ +
                std::max(scratchpad_.get_desc().get_size(), reorder_scratchpad_.get_desc().get_size()),
            engine_name_};
  }

 private:
  dnnl::primitive primitive_;
  std::string engine_name_;
  mutable dnnl::stream stream_{engine()};
  std::unordered_map<int, memory> arguments_;
  memory plain_, blocked_, scratchpad_, reorder_scratchpad_;
  bool writes_weights_;
  std::unordered_map<int, memory> reorder_arguments_;
  dnnl::reorder reorder_;
  std::size_t blocked_bytes_;
};

Kernel prepare_forward(const Call& call, Context&) {
  dnnl::post_ops epilogue;
  if (call.fused.addend) epilogue.append_sum();
#if DNNL_VERSION_MAJOR >= 3
  if (call.fused.has_activation()) epilogue.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
#else
  if (call.fused.has_activation()) epilogue.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
#endif
  const ConvCall conv = as_convolution(call).value();
  const auto bias_layout =
      call.fused.bias ? memory::desc({conv.weights.shape.n}, memory::data_type::f32, Tag::x) : memory::desc();
  const auto chosen = Problem(conv).forward(bias_layout, epilogue);
  Convolution convolution(chosen, chosen.weights_desc(), conv, DNNL_ARG_WEIGHTS);
  const memory x = convolution.argument(DNNL_ARG_SRC, chosen.src_desc());
  const memory y = convolution.argument(DNNL_ARG_DST, chosen.dst_desc());
  const memory bias = call.fused.bias ? convolution.argument(DNNL_ARG_BIAS, bias_layout) : memory();
  return convolution.kernel([=](const Call& bound) {
    x.set_data_handle(bound.inputs[0].data);
    y.set_data_handle(bound.outputs[0].data);
    if (bound.fused.bias) bias.set_data_handle(bound.fused.bias.data);
    move_addend_to_output(bound);
    convolution.run(bound.inputs[1].data, bound.workspace);
  });
}

Kernel prepare_data_gradient(const Call& call, Context&) {
  const ConvCall conv = as_convolution(call).value();
  const auto chosen = Problem(conv).backward<dnnl::convolution_backward_data>();
  Convolution convolution(chosen, chosen.weights_desc(), conv, DNNL_ARG_WEIGHTS);
  const memory dy = convolution.argument(DNNL_ARG_DIFF_DST, chosen.diff_dst_desc());
  const memory dx = convolution.argument(DNNL_ARG_DIFF_SRC, chosen.diff_src_desc());
  return convolution.kernel([=](const Call& bound) {
    dy.set_data_handle(bound.inputs[0].data);
    dx.set_data_handle(bound.outputs[0].data);
    convolution.run(bound.inputs[1].data, bound.workspace);
  });
}

Kernel prepare_weight_gradient(const Call& call, Context&) {
  const ConvCall conv = as_convolution(call).value();
  const auto chosen = Problem(conv).backward<dnnl::convolution_backward_weights>();
  Convolution convolution(chosen, chosen.diff_weights_desc(), conv, DNNL_ARG_DIFF_WEIGHTS);
  const memory x = convolution.argument(DNNL_ARG_SRC, chosen.src_desc());
  const memory dy = convolution.argument(DNNL_ARG_DIFF_DST, chosen.diff_dst_desc());
  return convolution.kernel([=](const Call& bound) {
    x.set_data_handle(bound.inputs[0].data);
    dy.set_data_handle(bound.inputs[1].data);
    convolution.run(bound.outputs[0].data, bound.workspace);
  });
}

// On some of the channels of a wider buffer oneDNN has only its reference loops, which are very slow.
bool dense(const Call& call) { return call.is_dense(); }
bool dense_and_plain(const Call& call) { return call.is_dense() && !call.has_epilogue(); }

bool add(std::string_view op, bool (*accepts)(const Call&), Kernel (*prepare)(const Call&, Context&)) {
  return Kernels::add({op, "onednn", accepts, prepare, 0, false, fp32_and_bf16(), true});
}

const bool registered = add(op::Conv::kName, dense, prepare_forward) &&
                        add(op::ConvDataGradient::kName, dense_and_plain, prepare_data_gradient) &&
                        add(op::ConvWeightGradient::kName, dense_and_plain, prepare_weight_gradient);

}  // namespace
}  // namespace gyrus::cpu
