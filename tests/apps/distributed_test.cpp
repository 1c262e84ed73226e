// Two processes on this machine, over shared memory and loopback.
#include <csignal>

#include "apps/distributed.h"
#include "data/tables/text.h"
#include "tests/apps/process.h"
#include "tests/apps/workspace.h"
#include "training/setup/starting_model.h"
#include "training/trainer.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

const std::string kTrain =
    "train data --holdout test.txt --spacing 10 --crop 16 --batch 4 --steps 200 --threads 1 --out ";

class TwoProcesses : public Commands {
 protected:
  void SetUp() override {
    if (std::string_view(GYRUS_MPIEXEC).empty()) GTEST_SKIP() << "this build has no MPI module";
    Commands::SetUp();
  }

  // MPI leaks by design.
  const std::string mpirun =
      "env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 "
      "OMPI_MCA_btl=self,vader "
      "OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_oob_tcp_if_include=lo "
      "OMPI_MCA_plm_rsh_agent=false "
      "OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe "
      "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none "
      "ASAN_OPTIONS=detect_leaks=0 " GYRUS_MPIEXEC " -n 2";
  // Each process leaves its number in pid-RANK.
  const std::string mpirun_with_ids =
      mpirun + " sh -c 'echo $$ > pid-$OMPI_COMM_WORLD_RANK$PMI_RANK; exec \"$@\"' sh";
};

struct StepResult {
  Arrays gradients, weights;
  float loss;
};

// This test launches itself. Each process then takes a step with the other, and both halves of that step
// alone.
TEST_F(TwoProcesses, GiveTheMeanOfOneProcessesTwoHalfBatches) {
  if (launched_copies() == 1) {
    const std::string self = fs::read_symlink("/proc/self/exe");
    errors_of(fmt::format("{} '{}' --gtest_filter='TwoProcesses.GiveTheMean*' >&2", mpirun, self));
    return;
  }
  ProcessGroup& group = join_process_group(false);
  ASSERT_EQ(group.size, 2);
  const Compute compute = open_compute({.device = "cpu", .precision = "fp32"});
  const ExperimentOptions options{.data = {"data"}};
  Cohort cohort(options, 0);
  const Model start = starting_model(choose_spec(options, cohort, {}, nullptr), options, {});
  cohort.load(start.spec.task.preprocessing);
  const std::vector<Example> examples = cohort.examples(cohort.folds[0].split.train);
  const auto take_step = [&](int part, ProcessGroup& with) {
    Recipe recipe = make_recipe(options, start.spec, 8, 16);
    recipe.part = {part, 2};
    Trainer trainer(start, compute, recipe);
    const Stage stage = trainer.pixel_stage(examples);
    TrainingStep step(trainer.store(), stage.objective(), Fusion::kOn, with);
    step.adam().set_schedule({0.01F});
    step.run();
    return StepResult{step.adam().gradients(), trainer.store().save(), step.adam().read_state().losses[0]};
  };
  const StepResult together = take_step(group.rank, group), first = take_step(0, single_process()),
                   second = take_step(1, single_process());

  const auto mean = [](Array a, const Array& b) {
    for (std::size_t i = 0; i < a.values.size(); ++i) a.values[i] = a.values[i] / 2 + b.values[i] / 2;
    return a;
  };
  EXPECT_NE(first.loss, second.loss);
  EXPECT_EQ(together.loss, first.loss / 2 + second.loss / 2);
  for (const auto& [name, values] : together.weights) {
    const Arrays StepResult::* kind =
        together.gradients.contains(name) ? &StepResult::gradients : &StepResult::weights;
    EXPECT_TRUE((together.*kind).at(name) == mean((first.*kind).at(name), (second.*kind).at(name))) << name;
  }
  EXPECT_TRUE(group.from_leader(together.weights) == together.weights);
  leave_process_group(0);
}

TEST_F(TwoProcesses, ResumeWithTheSameBitsAfterOneIsKilledOrSignalled) {
  EXPECT_THAT(errors_of(gyrus(kTrain + "unbroken", mpirun)), HasSubstr("shared by 2 processes"));
  const auto saved_step = [] { return read_model_file("run/checkpoint.h5").step.value(); };
  const auto end_follower = [&](const std::string& options, const Path& sign, int signal) {
    Process job(gyrus(kTrain + "run" + options, mpirun_with_ids));
    ASSERT_TRUE(job.runs_until([&] { return fs::exists(sign); })) << job.errors();
    kill(std::stoi(text_of("pid-1")), signal);
    EXPECT_NE(job.wait(), 0);
  };
  end_follower(" --checkpoint-every 9", "run/checkpoint.h5", SIGKILL);
  const std::int64_t killed_at = saved_step();
  fs::remove("run/log.csv");
  end_follower("", "run/log.csv", SIGTERM);
  const std::int64_t step = saved_step();
  EXPECT_GT(step, killed_at);

  fs::copy("run", "alone", fs::copy_options::recursive);
  EXPECT_THAT(errors_of(gyrus(kTrain + "run", mpirun)),
              HasSubstr(fmt::format("resuming from step {}\n", step)));
  EXPECT_TRUE(text_of("run/model.h5") == text_of("unbroken/model.h5"));
  EXPECT_THAT(errors_of(gyrus(kTrain + "alone")), HasSubstr("resuming from step"));
}

TEST_F(TwoProcesses, RunTheExperimentsAndPrintOnce) {
  Process grade(gyrus("grade data --out grade --folds 2 --spacing 10 --crop 16 --minutes 0.005", mpirun));
  ASSERT_EQ(grade.wait(), 0) << grade.errors();
  EXPECT_EQ(split(grade.output(), "\n").size(), split(text_of("grade/table.csv"), "\n").size());
  errors_of(gyrus(
      "weak data --out weak --holdout test.txt --spacing 10 10 20 --contours 4 --steps 3 --batch 4", mpirun));
  EXPECT_TRUE(fs::exists("weak/model.h5"));
  EXPECT_THAT(errors_of(gyrus("train data --out odd --batch 5", mpirun), 2),
              HasSubstr("cannot be shared by 2"));
}

TEST_F(Commands, CopiesThatCannotReachEachOtherAreRefusedButAnArrayTaskRuns) {
  const std::string command = "train data --out run --steps 1 --spacing 10";
  // Away from its modules.
  fs::copy(GYRUS_PROGRAM, "lonely");
  EXPECT_THAT(errors_of("SLURM_STEP_NUM_TASKS=4 ./lonely " + command, 2),
              AllOf(HasSubstr("4 copies"), HasSubstr("libgyrus_mpi.so")));
  EXPECT_FALSE(fs::exists("run"));
  errors_of(gyrus(command, "env SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_ARRAY_TASK_ID=2"));
  errors_of(gyrus(command + " --alone", "env SLURM_STEP_NUM_TASKS=4"));
}

}  // namespace
}  // namespace gyrus::testing
