// Runs that are killed, signalled, starved or shared, through the real program.
#include <csignal>
#include <list>

#include "base/json_file.h"
#include "base/random.h"
#include "base/stopwatch.h"
#include "data/tables/text.h"
#include "models/model.h"
#include "tests/apps/process.h"
#include "tests/apps/workspace.h"
#include "weights/model_file.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kHasSanitizer = true;
#else
constexpr bool kHasSanitizer = false;
#endif

const std::string kTiny = " --out run --spacing 10 --crop 16 --batch 4 ";

class Survival : public Commands {
 protected:
  using Results = std::map<std::string, std::size_t>;

  // Removes run/, and gives a hash of each file in it. Only the seconds that logs and checkpoints note may
  // vary.
  static Results take_results() {
    Results results;
    for (const auto& entry : fs::recursive_directory_iterator("run")) {
      const Path name = entry.path().filename();
      if (!entry.is_regular_file()) continue;
      std::string bytes = text_of(entry);
      if (name == "checkpoint.h5") bytes = std::to_string(checksum(read_model_file(entry).arrays));
      if (name == "log.csv") {
        for (const std::string& row : split(std::exchange(bytes, ""), "\n")) {
          std::vector<std::string> cells = split(row, ",");
          cells.erase(cells.begin() + 2);
          bytes += join(cells, ",") + "\n";
        }
      }
      if (entry.path().parent_path().filename() != ".locks")
        results[entry.path()] = std::hash<std::string>()(bytes);
    }
    fs::remove_all("run");
    return results;
  }

  static bool has_checkpoint() {
    std::error_code changing;
    for (fs::recursive_directory_iterator entry("run", changing), end; !changing && entry != end;
         entry.increment(changing)) {
      if (entry->path().filename() == kCheckpointFile) return true;
    }
    return false;
  }

  // Each kill comes within `reach` of the time that an unbroken run takes. A run that gets to its end sooner
  // is compared too, and begun anew.
  static void expect_to_survive(const std::string& arguments, int kills, double reach) {
    const Stopwatch whole;
    Process unbroken(gyrus(arguments));
    ASSERT_EQ(unbroken.wait(), 0) << unbroken.errors();
    double seconds = whole.seconds();
    const Results expected = take_results();

    Random random(kills);
    for (bool has_resumed = false, is_finished = true; kills > 0 || !is_finished || !has_resumed;) {
      ASSERT_GT(kills, -20) << "no run has resumed";
      const double moment = random.uniform() * reach * seconds;
      const Stopwatch clock;
      Process process(gyrus(arguments));
      // If every random kill missed the training, as on a machine whose load changes, one waits for a
      // checkpoint.
      const auto is_time = [&] {
        return kills > 0 ? clock.seconds() > moment : is_finished && has_checkpoint();
      };
      if (process.runs_until(is_time)) process.send(SIGKILL);
      has_resumed |= process.errors().contains("resuming from step");
      const bool was_fresh = std::exchange(is_finished, process.wait() != 128 + SIGKILL);
      if (was_fresh && is_finished) seconds = clock.seconds();  // the machine was busier before
      if (!is_finished || kills <= 0) --kills;
      if (!is_finished) continue;
      ASSERT_EQ(process.wait(), 0) << process.errors();
      EXPECT_EQ(process.output(), unbroken.output());
      EXPECT_EQ(take_results(), expected);
    }
  }

  static int saved_step(const Path& file = "run/checkpoint.h5") {
    return static_cast<int>(read_model_file(file).step.value());
  }
  static std::function<bool()> exists(const Path& file) {
    return [file] { return fs::exists(file); };
  }
};

TEST_F(Survival, TrainEndsWithTheSameBitsAfterTwentyKills) {
  expect_to_survive("train data --holdout test.txt --steps 205 --checkpoint-every 7" + kTiny, 20, 0.2);
}

TEST_F(Survival, SelfTrainingSurvivesKills) {
  keep_slice_labels(3);
  run("train data --out parent --slices slices.csv --slice-base 0 --spacing 10 --crop 16 --steps 20");
  expect_to_survive(
      "train data --slices slices.csv --slice-base 0 --from parent --steps 50 --checkpoint-every 3" + kTiny,
      6, 0.5);
}

TEST_F(Survival, TheCacheChangesNoBit) {
  keep_slice_labels(3);
  const std::string command =
      "train data --slices slices.csv --slice-base 0 --holdout test.txt --steps 12" + kTiny;
  run(command);
  const Results expected = take_results();
  run(command + "--cache cache");
  EXPECT_EQ(take_results(), expected);
}

TEST_F(Survival, GradeSurvivesKills) {
  expect_to_survive("grade data --folds 2 --steps 15 --curve-points 3 --checkpoint-every 4" + kTiny, 5, 0.4);
}

TEST_F(Survival, WeakSurvivesKills) {
  expect_to_survive(
      "weak data --out run --holdout test.txt --spacing 10 10 20 --contours 4 --steps 12 --batch 2 "
      "--checkpoint-every 2",
      3, 0.5);
}

TEST_F(Survival, ASignalSavesAndTheSameCommandGoesOnAnywhere) {
  const std::string settings = " --spacing 10 --crop 16 --batch 4 --holdout test.txt --steps 300";
  run("train data --out unbroken" + settings);
  int step = 0;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    fs::remove("run/log.csv");
    Process process(gyrus("train data --out run" + settings));
    ASSERT_TRUE(process.runs_until(exists("run/log.csv")));
    process.send(signal);
    ASSERT_EQ(process.wait(), 128 + signal);
    EXPECT_GT(saved_step(), step);
    step = saved_step();
    EXPECT_THAT(process.errors(), HasSubstr(fmt::format("interrupted after step {}.", step)));
  }
  fs::rename("run", "moved");
  fs::rename("data", "elsewhere");
  EXPECT_THAT(errors_of(gyrus("train elsewhere --out moved --threads 1" + settings)),
              HasSubstr(fmt::format("resuming from step {}\n", step)));
  EXPECT_TRUE(text_of("moved/model.h5") == text_of("unbroken/model.h5"));
  EXPECT_EQ(saved_step("moved/checkpoint.h5"), 300);
}

TEST_F(Survival, ALockRefusesTheSameFoldOnlyAndDiesWithItsProcess) {
  const std::string command = "train data --folds 2 --steps 10000000 --threads 1" + kTiny;
  const auto start_fold = [&](int fold) {
    const Path log = fmt::format("run/fold-{}/log.csv", fold);
    fs::remove(log);
    auto process = std::make_unique<Process>(gyrus(fmt::format("{}--fold {}", command, fold)));
    EXPECT_TRUE(process->runs_until(exists(log))) << process->errors();
    return process;
  };
  auto first = start_fold(0);
  EXPECT_THAT(errors_of(gyrus(command + "--fold 0"), 2), AllOf(HasSubstr("fold-0"), HasSubstr("locked")));
  EXPECT_THAT(errors_of(gyrus(command), 2), HasSubstr("locked"));
  EXPECT_THAT(errors_of(gyrus(command + "--fold 1 --seed 1"), 2), HasSubstr("--seed was 0"));
  start_fold(1);
  first.reset();
  start_fold(0);
}

TEST_F(Survival, RacingShardsAndALastCallGiveTheResultsOfOneCall) {
  for (const std::string& command :
       {"train data --folds 3 --steps 5" + kTiny, "grade data --folds 2 --steps 5" + kTiny,
        std::string("weak data --out run --holdout test.txt --spacing 10 10 20 --contours 4 --steps 1 "
                    "--batch 2 --objective paper --study baseline")}) {
    const std::string table = run(command);
    const Results expected = take_results();
    std::list<Process> shards;
    for (const char* shard : {" --shard 1/3", " --shard 2/3", " --shard 3/3"})
      shards.emplace_back(gyrus(command + shard + " --threads 1"));
    for (Process& shard : shards) EXPECT_EQ(shard.wait(), 0) << shard.errors();
    Process last(gyrus(command));
    ASSERT_EQ(last.wait(), 0);
    EXPECT_EQ(last.output(), table);
    EXPECT_THAT(last.errors(), Not(HasSubstr("Stage:")));
    EXPECT_EQ(take_results(), expected) << command;
  }
  EXPECT_THAT(refused("train data --out run --shard 4/3"), HasSubstr("--shard 4/3"));
}

TEST_F(Survival, RacingShardsAgreeOnWhatMinutesBuy) {
  const std::string command = "train data --folds 3 --minutes 0.005" + kTiny;
  std::list<Process> shards;
  for (const char* shard : {"--shard 0/3", "--shard 1/3", "--shard 2/3"})
    shards.emplace_back(gyrus(command + shard + " --threads 1"));
  for (Process& shard : shards) ASSERT_EQ(shard.wait(), 0) << shard.errors();
  // All plan the same steps, and each records how it then kept to the time.
  const auto config = OrderedJson::parse(text_of("run/config.json"));
  for (const std::string fold : {"fold-0", "fold-1", "fold-2"}) {
    const int steps =
        config["schedule"].contains(fold) ? config["schedule"][fold].back()[2] : config["derived"]["steps"];
    EXPECT_EQ(saved_step(Path("run") / fold / "checkpoint.h5"), steps);
  }
}

TEST_F(Survival, DivergenceNamesItsStepAndLeavesAModel) {
  const std::string command = gyrus("train data --rate 1e6 --steps 50 --checkpoint-every 1" + kTiny);
  const std::string message = errors_of(command, 1);
  EXPECT_THAT(message, AllOf(ContainsRegex("at step [1-9]"), HasSubstr("run/last-good.h5")));
  EXPECT_FALSE(fs::exists("run/model.h5"));
  const std::string kept = text_of("run/last-good.h5");
  errors_of(command, 1);
  EXPECT_TRUE(text_of("run/last-good.h5") == kept);
  EXPECT_THAT(errors_of(gyrus("predict data --cases test.txt --model run --out masks")),
              HasSubstr("last good model"));
}

TEST_F(Survival, AFullDiskKeepsTheLastCheckpoint) {
  const std::string command = gyrus("train data --steps 300 --checkpoint-every 5" + kTiny);
  {
    Process process(command);
    ASSERT_TRUE(process.runs_until(exists("run/checkpoint.h5")));
  }
  const int step = saved_step();
  EXPECT_THAT(errors_of("ulimit -f 500; " + command, 1),
              AllOf(HasSubstr("run/checkpoint.h5: cannot be written"), HasSubstr("Make room")));
  EXPECT_EQ(saved_step(), step);
  for (const auto& entry : fs::directory_iterator("run")) EXPECT_NE(entry.path().extension(), ".partial");
}

TEST_F(Survival, AFolderThatCannotBeWrittenIsNamed) {
  // Permissions would not stop the root user.
  Process process(gyrus("train data --steps 1 --out /proc/self/fdinfo/run"));
  EXPECT_NE(process.wait(), 0);
  EXPECT_THAT(process.errors(), AllOf(HasSubstr("fdinfo"), HasSubstr("cannot be"), Not(HasSubstr("Plan:"))));
}

TEST_F(Survival, ABatchThatIsTooLargeIsRefusedWithOneThatFits) {
  const std::string command = "train data --out run --steps 1 --crop 1024 --batch ";
  const std::string message = refused(command + "65536");
  ASSERT_THAT(message, ContainsRegex("--batch 65536 does not fit.*--batch [0-9]+ does"));
  EXPECT_FALSE(fs::exists("run"));
  const int fitting = std::stoi(message.substr(message.rfind("--batch") + 8));
  EXPECT_THAT(run(fmt::format("{}{} --dry-run", command, fitting)),
              HasSubstr(fmt::format("batches of {} ", fitting)));
}

TEST_F(Survival, TheBatchThatIsSaidToFitSurvivesACheckpoint) {
  if (kHasSanitizer) GTEST_SKIP() << "AddressSanitizer cannot start under a memory limit";
  const auto limited = [](const std::string& batch) {
    return "ulimit -d 1000000; " + gyrus(
                                       "train data --out run --net multiscale --spacing 10 --threads 1 "
                                       "--steps 2 --checkpoint-every 1 --batch " +
                                       batch);
  };
  const std::string message = errors_of(limited("2000"), 2);
  ASSERT_THAT(message, ContainsRegex("--batch [0-9]+ does\n"));
  errors_of(limited(std::to_string(std::stoi(message.substr(message.rfind("--batch") + 8)))));
}

TEST_F(Survival, AnAttemptThatSavedNothingIsReplacedAndOtherArithmeticIsNoted) {
  errors_of(gyrus("train data --rate 1e6 --steps 50" + kTiny), 1);
  run("train data --steps 2" + kTiny);
  EXPECT_FALSE(fs::exists("run/last-good.h5"));
  EXPECT_THAT(errors_of(gyrus("train data --steps 2 --no-fuse" + kTiny)), HasSubstr("Rounding differs"));
  EXPECT_THAT(text_of("run/config.json"), ContainsRegex("in (fp32|bf16), --no-fuse"));
}

TEST_F(Survival, ACheckpointThatIsDamagedOrForeignIsRefused) {
  const std::string command = "train data --folds 2 --steps 2" + kTiny;
  run(command);
  run("train data --folds 2 --fold 0 --steps 1 --out other --spacing 10");
  fs::remove("run/fold-0/model.h5");
  const Path file = "run/fold-0/checkpoint.h5";
  const std::string own = text_of(file);
  std::string overwritten = own;
  overwritten.replace(own.size() / 2, 10000, 10000, 'x');
  const std::pair<std::string, const char*> cases[] = {
      {own.substr(0, own.size() / 2), "cut short"},
      {overwritten, "damaged"},
      {"", "not HDF5"},
      {text_of("run/fold-1/model.h5"), "not a checkpoint"},
      {text_of("run/fold-1/checkpoint.h5"), "belongs at fold-1"},
      {text_of("other/fold-0/checkpoint.h5"), "another run"}};
  for (const auto& [bytes, fault] : cases) {
    write_file(file, bytes);
    EXPECT_THAT(refused(command), AllOf(HasSubstr(file.string()), HasSubstr(fault), HasSubstr("remove it")));
  }
}

}  // namespace
}  // namespace gyrus::testing
