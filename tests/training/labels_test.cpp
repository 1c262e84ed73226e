#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/random.h"
#include "data/phantoms/phantom.h"
#include "diagnostics/checks/op_case.h"
#include "kernels/cpu/cpu_device.h"
#include "tests/support/files.h"
#include "training/setup/starting_model.h"
#include "training/weak/model_labels.h"
#include "training/weak/scores.h"
#include "training/weak/studies.h"

namespace gyrus::testing {
namespace {

class Phantoms : public ::testing::Test {
 protected:
  Phantoms() { cohort.load(start.spec.task.preprocessing); }
  ExperimentOptions make_data() const {
    write_phantoms(folder.path(), {.cases = 10, .size = {32, 36, 28}, .lgg_share = 0.2});
    return {.data = {folder.path()}};
  }
  static std::ptrdiff_t count(std::span<const Example> examples, SliceLabel label) {
    std::ptrdiff_t total = 0;
    for (const Example& example : examples) total += std::ranges::count(example.slices, label);
    return total;
  }

  ScratchFolder folder;
  ExperimentOptions options = make_data();
  Cohort cohort{options, 0};
  Model start = starting_model(choose_spec(options, cohort, {}, nullptr), options, {});
  CaseIndices all = cohort.folds[0].split.train;
  Compute compute{cpu::open_device()};
};

TEST_F(Phantoms, ValidationContoursCountAndHiddenOnesAreErased) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    SupervisedSide side = supervise(cohort, all, {.contours = 12, .patients = 3}, seed);
    EXPECT_EQ(count(side.training, SliceLabel::kDrawn) + count(side.validation, SliceLabel::kDrawn), 12);
    EXPECT_GT(count(side.validation, SliceLabel::kDrawn), 0);
    std::set<const Scan*> scans, contoured;
    for (auto* examples : {&side.training, &side.validation}) {
      for (Example& example : *examples) {
        EXPECT_TRUE(scans.insert(example.scan).second);
        for (int z = 0; z < std::ssize(example.slices); ++z) {
          const bool shows_tumour = std::ranges::any_of(
              example.slice_labels(z), [](std::uint8_t label) { return (label & kWhole) != 0; });
          EXPECT_EQ(shows_tumour, example.slices[z] == SliceLabel::kDrawn);
          if (shows_tumour) contoured.insert(example.scan);
        }
      }
    }
    EXPECT_LE(contoured.size(), 3);
  }
}

TEST_F(Phantoms, ASetKeepsOnlyLargeTumours) {
  const SupervisedSide side = supervise(cohort, all, {.min_tumour = 0.05}, 0);
  EXPECT_GT(count(side.training, SliceLabel::kUnknown), 0);
  for (const Example& example : side.training) {
    for (int z = 0; z < std::ssize(example.slices); ++z) {
      EXPECT_EQ(example.slices[z] == SliceLabel::kDrawn, tumour_share(*example.scan, z) >= 0.05);
    }
  }
}

TEST_F(Phantoms, ValidationDiceEstimatesThatOfWholeVolumes) {
  // A model that finds all of the tumour, and marks as much healthy brain all over the head.
  const auto predict = [](std::span<const Example> examples) {
    std::vector<Labelling> predicted;
    for (const Example& example : examples) {
      std::vector<std::uint8_t> labels = example.scan->labels.to_vector();
      for (std::size_t i = 0; i < labels.size(); i += 17) labels[i] |= is_inside(labels[i]) ? kWhole : 0;
      predicted.emplace_back(std::move(labels));
    }
    return predicted;
  };
  const std::vector<Example> whole = supervise(cohort, all, {}, 0).training;
  Overlap pooled;
  for (std::size_t i = 0; i < whole.size(); ++i)
    pooled += count_overlap(whole[i].labels, predict(whole)[i], whole_tumour());
  EXPECT_LT(pooled.dice(), 0.8);
  EXPECT_DOUBLE_EQ(estimated_dice(whole, predict(whole)), pooled.dice());
  const std::vector<Example> sparse = supervise(cohort, all, {.contours = 40}, 0).training;
  EXPECT_NEAR(estimated_dice(sparse, predict(sparse)), pooled.dice(), 0.05);
}

TEST_F(Phantoms, ModelLabelsBeatAPoorModelAndKeepWhatIsKnown) {
  Overlap of_model, of_labels;
  Random random(1);
  for (Example& example : supervise(cohort, all, {.contours = 2}, 0).training) {
    // A model that is unsure everywhere, and marks a third of the tumour and some healthy brain.
    const Labelling& truth = example.scan->labels;
    std::vector<float> logits(truth.size());
    std::vector<std::uint8_t> marked(truth.size());
    for (std::size_t i = 0; i < truth.size(); ++i) {
      logits[i] = random.uniform() < ((truth[i] & kWhole) != 0 ? 0.33F : 0.001F) ? 0.5F : -2;
      marked[i] = logits[i] > 0 ? kWhole : 0;
    }
    const Labelling before = example.labels;
    add_model_labels(example, {logits, std::vector(logits.size(), kAnyForeground)}, {.stands_out = true});
    for (std::size_t i = 0; i < truth.size(); ++i)
      ASSERT_TRUE((before[i] & kUnlabelled) != 0 || before[i] == example.labels[i]);
    of_model += count_overlap(truth, marked, whole_tumour());
    of_labels += count_overlap(truth, example.labels, whole_tumour());
  }
  EXPECT_LT(of_model.dice(), 0.6);
  EXPECT_GT(of_labels.dice(), 0.8);
}

TEST_F(Phantoms, EveryBatchOfATypeAwareModelMixesGrades) {
  const std::vector<Example> examples = cohort.examples(all);
  for (const int batch : {4, 5, 8, 32}) {
    std::map<Grade, int> places;
    for (const Pool& pool : share_batch(random_crops(examples, 0), batch, examples, true)) {
      const Grade grade = examples[pool.anchors[0].volume].grade;
      const auto is_same = [&](const op::Anchor& anchor) { return examples[anchor.volume].grade == grade; };
      places[std::ranges::all_of(pool.anchors, is_same) ? grade : Grade::kUnknown] += pool.share;
    }
    EXPECT_GT(places[Grade::kHigh], 0) << batch;
    EXPECT_GT(places[Grade::kLow], 0) << batch;
    EXPECT_EQ(places[Grade::kHigh] + places[Grade::kLow] + places[Grade::kUnknown], batch);
  }
}

TEST_F(Phantoms, ReorderedInputsGiveTheSameLogits) {
  const auto logits_of = [&](const Model& model) {
    Trainer trainer(model, compute, {});
    return trainer
        .segmenter()(load_scan(cohort.data.cases[0], model.spec.task.preprocessing), Grade::kHigh,
                     {.all_planes = false})
        .values;
  };
  Model child{start.spec};
  std::ranges::reverse(child.spec.task.preprocessing.channels);
  child.arrays = adapt_weights(Network(start.spec), start.arrays, Network(child.spec));
  EXPECT_LT(relative_error(logits_of(with_grade_input(child)), logits_of(start)), 1e-5);
  child.arrays = start.arrays;
  EXPECT_GT(relative_error(logits_of(child), logits_of(start)), 1e-5);
}

TEST(Sampler, APassDrawsEachAnchorOnce) {
  const auto device = cpu::open_device();
  for (const int size : {1, 2, 7, 64, 100}) {
    Pool pool{std::vector<op::Anchor>(size), 1};
    for (int i = 0; i < size; ++i) pool.anchors[i].top_k = i;
    const Sampler sampler(*device, std::span(&pool, 1), {}, 3);
    Graph graph(Mode::kInference, DType::kF32);
    const Tensor state = graph.input(vector_shape(sizeof(op::StepState)), DType::kU8);
    const Tensor drawn = Graph::expose(sampler.draw(state).top_k);
    Program program(graph, *device);
    std::vector<float> passes[2];
    for (op::StepState now; now.step < 2 * size; ++now.step) {
      program.write_bytes(state, std::as_bytes(std::span(&now, 1)));
      program.run();
      passes[now.step / size].push_back(program.read(drawn)[0]);
    }
    for (const auto& pass : passes) EXPECT_EQ(std::set(pass.begin(), pass.end()).size(), size);
    EXPECT_TRUE(size < 7 || passes[0] != passes[1]);
  }
}

TEST(Sampler, DropsChannelsButKeepsOneThatIsNeeded) {
  const auto device = cpu::open_device();
  constexpr int kBatch = 400;
  for (const std::uint32_t absent : {0b0000U, 0b0101U}) {
    const Pool pool{{{.absent = absent}}, kBatch};
    const Sampler sampler(*device, std::span(&pool, 1),
                          {.shift = 0.1F, .drop_share = 0.5F, .channels = 4, .keeps_one_of = 0b1001}, 3);
    Graph graph(Mode::kInference, DType::kF32);
    const Tensor state = graph.input(vector_shape(sizeof(op::StepState)), DType::kU8);
    const Tensor drawn = Graph::expose(sampler.draw(state).crops);
    Program program(graph, *device);
    const op::StepState now;
    program.write_bytes(state, std::as_bytes(std::span(&now, 1)));
    program.run();
    const std::span crops(program.bind(drawn).as<const op::Crop>(), kBatch);

    std::map<std::uint32_t, int> counts;  // by the bits of the channels that are kept
    for (const op::Crop& crop : crops) {
      std::uint32_t kept = 0;
      for (int c = 0; c < 4; ++c) kept |= crop.gain[c] != 0 || crop.shift[c] != 0 ? 1U << c : 0;
      ++counts[kept];
      EXPECT_TRUE((kept & 0b1001) != 0 && (kept & absent) == 0) << kept;
    }
    EXPECT_EQ(counts.size(), absent == 0 ? 12 : 2);
    EXPECT_NEAR(counts[0b1111 & ~absent], kBatch / 2.0 * (1 + 1.0 / counts.size()), 40);
  }
}

TEST(Studies, ShareTheStagesThatArmsBeginWith) {
  const auto stages_in = [](std::string_view study) {
    return distinct_beginnings(study_arms(study, {.contours = 250}, StageKind::kTopK)).size();
  };
  EXPECT_EQ(stages_in("protocol"), 3);
  EXPECT_EQ(stages_in("contours"), 1 + 5 * 2);
  EXPECT_EQ(stages_in("objectives"), 2 + 3 + 1);
  EXPECT_EQ(stages_in("baseline"), 3 + 1);
}

}  // namespace
}  // namespace gyrus::testing
