#include "benchmarks/kernels/ladders/ladders.h"

#include "nn/ops.h"

namespace gyrus::ladders {

OpCase mil_loss_case(Shape logits, int pool, int top_k) {
  return {fmt::format("mil_{}_cells", logits.h / pool * (logits.w / pool)), [=](CaseRun& run) {
            const Tensor map =
                run.constant(logits, run.graph().precision(), [](Random& random) { return random.normal(); });
            int image = 0;  // every other one is clear
            const Tensor k =
                run.constant({logits.n, 1, 1, 1}, DType::kI32, [&](Random&) { return ++image % 2 * top_k; });
            const Loss loss = mil_loss(map, k, {.pool = pool});
            run.compare(loss.value);
            run.compare(loss.seeds[0].gradient);
          }};
}

OpCase norm_statistics_case(Shape x) {
  return {"norm_statistics", [=](CaseRun& run) {
            // Far from zero, so that a variance taken from the mean of the plain squares would fail.
            const auto draw = [](Random& random) { return 100 + random.normal(); };
            run.compare(batch_moments(run.constant(x, run.graph().precision(), draw), 1e-5F));
          }};
}

OpCase adam_case(int parameters) {
  return {"adam", [=](CaseRun& run) {
            constexpr int kRow = 64;
            const Shape flat{divide_up(parameters, kRow), 1, 1, kRow};
            Graph& graph = run.graph();
            const Tensor state = run.bytes(std::vector<op::StepState>{{.step = 9, .peak_rate = 0.1F}});
            graph.record(op::Advance{}, {run.state(vector_shape(1), 0, 1)}, {state});
            const Tensor gradients =
                run.constant(flat, graph.precision(), [](Random& random) { return random.uniform(-1, 1); });
            const Tensor copy = graph.precision() == DType::kF32 ? Tensor() : Graph::expose(like(gradients));
            run.compare(graph.record(
                op::Adam{}, {state, gradients},
                {run.state(flat, -1, 1), run.state(flat, -1, 1), run.state(flat, 0.1F, 1), copy}));
          }};
}

OpCase matrix_product_case(int rows, int inputs, int outputs) {
  return {"matrix_product", [=](CaseRun& run) {
            const Tensor x = run.variable({rows, 1, 1, inputs});
            run.compare(linear(x, run.variable({outputs, 1, 1, inputs})));
          }};
}

OpCase convolution_case(Shape x, int outputs, int dilation) {
  return {"convolution", [=](CaseRun& run) {
            const Tensor input = run.variable(x), weights = run.variable({outputs, 3, 3, x.c});
            run.compare(conv(input, weights, {.dilation = dilation, .padding = dilation}));
          }};
}

}  // namespace gyrus::ladders
