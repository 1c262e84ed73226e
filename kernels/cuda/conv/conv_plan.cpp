#include "kernels/cuda/conv/conv_plan.h"

#include <cudnn_frontend.h>

#include <algorithm>
#include <climits>

#include "base/log.h"

namespace gyrus::cuda {
namespace {

namespace fe = cudnn_frontend;
using CudnnTensor = std::shared_ptr<fe::graph::Tensor_attributes>;
using Note = fe::NumericalNote_t;
using enum ConvProblem::Slot;

// The frontend filters engines by their notes, but tells those only to a subclass.
class CudnnGraph : public fe::graph::Graph {
 public:
  bool has_note(std::int64_t engine, Note note) const {
    return std::ranges::contains(plans.numeric_notes[engine], note);
  }
};

// How a graph's tensors meet their addresses.
std::int64_t uid_of(int slot) { return slot + 1; }

fe::DataType_t cudnn_type(DType type) {
  if (type == DType::kBF16) return fe::DataType_t::BFLOAT16;
  return type == DType::kF16 ? fe::DataType_t::HALF : fe::DataType_t::FLOAT;
}

// Writes a problem into a graph.
class Recorder {
 public:
  Recorder(CudnnGraph& graph, const ConvProblem& problem) : graph_(graph), problem_(problem) {}

  void record() {
    graph_.set_intermediate_data_type(fe::DataType_t::FLOAT).set_compute_data_type(fe::DataType_t::FLOAT);
    CudnnTensor first = input(kFirst);
    if (has(kScale)) first = relu(combine(combine(first, Mode::MUL, kScale), Mode::ADD, kShift));

    CudnnTensor result = product(first, input(kSecond));
    result->set_dim(sides_of(problem_.operands[kOutput].shape));  // a gradient's size cannot be inferred

    // Addend, bias, ReLU is the order that cuDNN's precompiled engines recognise.
    if (has(kAddend)) result = combine(result, Mode::ADD, kAddend);
    if (has(kBias)) result = combine(result, Mode::ADD, kBias);
    if (problem_.relu) result = relu(result);
    describe(result->set_output(true), kOutput);

    if (!has(kSums)) return;
    const auto statistics = graph_.genstats(result, fe::graph::Genstats_attributes());
    describe(statistics[0]->set_output(true), kSums);
    describe(statistics[1]->set_output(true), kSquares);
  }

 private:
  using Mode = fe::PointwiseMode_t;

  bool has(ConvProblem::Slot slot) const { return static_cast<bool>(problem_.operands[slot]); }

  // cuDNN lists axes as (n, c, [d,] h, w) whatever their order in memory.
  std::vector<std::int64_t> sides_of(const Shape& shape) const {
    if (problem_.mixes_slices()) return {shape.n, shape.c, shape.d, shape.h, shape.w};
    return {shape.slices(), shape.c, shape.h, shape.w};
  }
  std::vector<std::int64_t> strides_of(const Operand& operand) const {
    const std::int64_t pitch = operand.pitch, row = pitch * operand.shape.w, slice = row * operand.shape.h;
    if (problem_.mixes_slices()) return {slice * operand.shape.d, 1, slice, row, pitch};
    return {slice, 1, row, pitch};
  }
  template <int kUnset>
  std::vector<std::int64_t> by_axis(op::PerAxis<kUnset> axes) const {
    if (problem_.mixes_slices()) return {axes.d, axes.h, axes.w};
    return {axes.h, axes.w};
  }

  void describe(fe::graph::Tensor_attributes& tensor, ConvProblem::Slot slot) const {
    const Operand& operand = problem_.operands[slot];
    tensor.set_uid(uid_of(slot))
        .set_data_type(cudnn_type(operand.type))
        .set_dim(sides_of(operand.shape))
        .set_stride(strides_of(operand))
        .set_alignment(kCudnnAlignment);
  }

  CudnnTensor input(ConvProblem::Slot slot) {
    fe::graph::Tensor_attributes tensor;
    describe(tensor, slot);
    return graph_.tensor(tensor);
  }

  CudnnTensor combine(const CudnnTensor& x, Mode mode, ConvProblem::Slot other) {
    return graph_.pointwise(x, input(other), fe::graph::Pointwise_attributes().set_mode(mode));
  }
  CudnnTensor relu(const CudnnTensor& x) {
    return graph_.pointwise(x, fe::graph::Pointwise_attributes().set_mode(Mode::RELU_FWD));
  }

  template <class Attributes>
  Attributes attributes() const {
    const op::ConvGeometry geometry = problem_.geometry();
    return Attributes()
        .set_padding(by_axis(geometry.padding))
        .set_stride(by_axis(geometry.stride))
        .set_dilation(by_axis(geometry.dilation));
  }

  CudnnTensor product(const CudnnTensor& first, const CudnnTensor& second) {
    if (problem_.op == op::Conv::kName)
      return graph_.conv_fprop(first, second, attributes<fe::graph::Conv_fprop_attributes>());
    if (problem_.op == op::ConvDataGradient::kName)
      return graph_.conv_dgrad(first, second, attributes<fe::graph::Conv_dgrad_attributes>());
    return graph_.conv_wgrad(second, first, attributes<fe::graph::Conv_wgrad_attributes>());  // dy, x
  }

  CudnnGraph& graph_;
  const ConvProblem& problem_;
};

// Sums are in fp32 in every precision. fp32 also forgoes TF32, and the transforms that lose digits. An engine
// that adds its partial sums in 16 bits without a note to say so is left to the trials, which measure that.
std::vector<Note> barred_notes(const ConvProblem& problem) {
  std::vector notes{Note::REDUCED_PRECISION_REDUCTION};
  if (problem.deterministic) notes.push_back(Note::NONDETERMINISTIC);
  if (problem.precision() == DType::kF32) {
    notes.insert(notes.end(), {Note::TENSOR_CORE, Note::DOWN_CONVERT_INPUTS, Note::FFT,
                               Note::WINOGRAD_TILE_4x4, Note::WINOGRAD_TILE_6x6, Note::WINOGRAD_TILE_13x13});
  }
  return notes;
}

// Room to pad or transpose every operand, but not to unroll the input's windows.
std::int64_t workspace_limit(const ConvProblem& problem) {
  std::size_t bytes = std::size_t{256} << 20;
  for (const Operand& operand : problem.operands) bytes += 2 * operand.bytes();
  return static_cast<std::int64_t>(bytes);
}

void restrict_engines(CudnnGraph& graph, const ConvProblem& problem) {
  // An engine that is compiled at run time costs seconds for each shape, at every start.
  graph.deselect_behavior_notes({fe::BehaviorNote_t::RUNTIME_COMPILATION})
      .deselect_numeric_notes(barred_notes(problem))
      .deselect_workspace_greater_than(workspace_limit(problem));
  // An epilogue or a view saves one pass over memory, which is not worth the loss of the tensor cores.
  const bool is_plain = !problem.relu && !problem.operands[kBias] && !problem.operands[kAddend] &&
                        std::ranges::all_of(problem.operands, &Operand::is_dense);
  if (!is_plain && problem.precision() != DType::kF32) graph.select_numeric_notes({Note::TENSOR_CORE});
}

template <class Failure>
void require(fe::error_t status) {
  if (status.is_bad()) throw Failure("{}", status.get_message());
}

void execute(const CudnnGraph& graph, std::int64_t engine, const ConvProblem& problem, void* workspace,
             cudnnContext* handle) {
  std::unordered_map<std::int64_t, void*> addresses;
  for (int slot = 0; slot < ConvProblem::kSlotCount; ++slot) {
    const Operand& operand = problem.operands[slot];
    if (!operand) continue;
    if (reinterpret_cast<std::uintptr_t>(operand.data) % kCudnnAlignment != 0)
      throw Error("{}: an operand does not start on {} bytes", signature(problem), kCudnnAlignment);
    addresses[uid_of(slot)] = operand.data;
  }
  fe::error_t status = graph.execute_plan_at_index(handle, addresses, workspace, engine);
  if (status.is_bad()) throw Error("cuDNN could not run {}: {}", signature(problem), status.get_message());
}

// Fails for an engine that restrict_engines() has barred, too.
std::optional<ConvPlan> build(const std::shared_ptr<CudnnGraph>& graph, std::int64_t engine) {
  if (graph->build_plan_at_index(engine).is_bad()) return std::nullopt;
  std::int64_t workspace_bytes = 0;
  require<Error>(graph->get_workspace_size_plan_at_index(engine, workspace_bytes));
  return ConvPlan{[graph, engine](const ConvProblem& bound, void* workspace, cudnnContext* handle) {
                    execute(*graph, engine, bound, workspace, handle);
                  },
                  static_cast<std::size_t>(workspace_bytes)};
}

// cuDNN's heuristics may put an engine without tensor cores first, for channels that those would have to pad.
void put_best_guess_first(std::vector<ConvEngine>& engines) {
  const auto builds = [](const ConvEngine& engine) { return engine.build().has_value(); };
  auto best = std::ranges::find_if(
      engines, [&](const ConvEngine& engine) { return engine.has_tensor_cores && builds(engine); });
  if (best == engines.end()) best = std::ranges::find_if(engines, builds);
  if (best == engines.end()) throw NoEngine("none of its {} could be built", engines.size());
  std::rotate(engines.begin(), best, best + 1);
}

// The engines with tensor cores count elements in 32 bits.
void warn_if_too_large(const ConvProblem& problem, const ConvEngine& best) {
  const auto is_too_large = [](const Operand& operand) {
    return std::int64_t{operand.shape.pixels()} * operand.pitch > INT_MAX;
  };
  if (best.has_tensor_cores || problem.precision() == DType::kF32) return;
  if (std::ranges::none_of(problem.operands, is_too_large)) return;
  warn(
      "cuDNN has no tensor cores for a tensor of 2^31 elements or more, so {} will be slow. Use a smaller "
      "batch",
      signature(problem));
}

}  // namespace

const std::vector<ConvEngine>& ConvPlanner::engines(const ConvProblem& problem) {
  const std::string key = signature(problem);
  if (!engines_.contains(key) && !refusals_.contains(key)) {
    try {
      engines_[key] = ask_cudnn(problem);
    } catch (const NoEngine& refusal) {
      refusals_[key] = refusal.what();
    }
  }
  if (refusals_.contains(key)) throw NoEngine("cuDNN has no engine for {}: {}", key, refusals_[key]);
  return engines_[key];
}

std::vector<ConvEngine> ConvPlanner::ask_cudnn(const ConvProblem& problem) const {
  const auto graph = std::make_shared<CudnnGraph>();
  if (handle_ == nullptr) {
    const auto properties = std::make_shared<fe::DeviceProperties>();
    require<Error>(properties->deserialize({description_.begin(), description_.end()}));
    graph->set_sm_version(sm_version_).set_device_properties(properties);
  }
  Recorder(*graph, problem).record();
  require<Error>(graph->validate());
  require<NoEngine>(graph->build_operation_graph(handle_));
  require<NoEngine>(graph->create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK}));
  restrict_engines(*graph, problem);
  require<NoEngine>(graph->check_support());

  std::vector<ConvEngine> engines;
  for (std::int64_t index = 0; index < graph->get_execution_plan_count(); ++index) {
    ConvEngine engine{{}, graph->has_note(index, Note::TENSOR_CORE), [=] { return build(graph, index); }};
    require<Error>(graph->get_plan_name_at_index(index, engine.name));
    // The fallback list repeats engines of the first.
    if (!std::ranges::contains(engines, engine.name, &ConvEngine::name)) engines.push_back(engine);
  }
  put_best_guess_first(engines);
  warn_if_too_large(problem, engines.front());
  return engines;
}

}  // namespace gyrus::cuda
