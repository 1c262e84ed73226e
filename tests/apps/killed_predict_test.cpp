// Real `predict` processes, killed while they write into one folder.
#include <fmt/core.h>

#include <array>
#include <csignal>
#include <map>
#include <set>
#include <utility>

#include "base/random.h"
#include "tests/apps/process.h"
#include "tests/apps/workspace.h"

namespace gyrus::testing {
namespace {

namespace fs = std::filesystem;

class KilledPredict : public Commands {
 protected:
  using Masks = std::map<std::string, std::string>;  // each case's file

  static std::string command(bool flips, const std::string& rest) {
    return fmt::format("predict data --model model.h5 {}{}", flips ? "--flips " : "", rest);
  }

  static Masks masks_in(const Path& folder) {
    Masks masks;
    for (const auto& entry : fs::directory_iterator(folder)) {
      if (const std::string id = nifti_stem(entry); !id.empty()) masks[id] = text_of(entry);
    }
    return masks;
  }

  // Differs whenever a file in masks/ comes, goes or is written, hidden ones included.
  static std::map<Path, fs::file_time_type> folder_state() {
    std::map<Path, fs::file_time_type> state;
    std::error_code changing;
    for (fs::recursive_directory_iterator entry("masks", changing), end; !changing && entry != end;
         entry.increment(changing))
      state[entry->path()] = fs::last_write_time(entry->path(), changing);
    return state;
  }

  // Kills the program once the folder has been seen to change so many times. Returns its exit status.
  static int kill_after(int changes, const std::string& arguments) {
    auto state = folder_state();
    Process process(gyrus(arguments));
    const auto is_time = [&] {
      const auto before = std::exchange(state, folder_state());
      return before != state && --changes == 0;
    };
    if (process.runs_until(is_time)) process.send(SIGKILL);
    return process.wait();
  }
};

TEST_F(KilledPredict, LosesNoMask) {
  fs::copy(Path(GYRUS_SOURCE_DIR) / "tests/apps/format-1/model.h5.gz", ".");
  errors_of("gzip -d model.h5.gz");
  run(command(false, "--out plain"));
  run(command(true, "--out flipped"));
  const std::array expected{masks_in("plain"), masks_in("flipped")};
  ASSERT_EQ(expected[0].size(), 6U);
  for (const auto& [id, file] : expected[0]) ASSERT_TRUE(file != expected[1].at(id)) << id;
  run(command(false, "--out masks --cases test.txt"));

  constexpr int kKills = 20;
  Random random(13);
  const auto is_heads = [&] { return random.uniform() < 0.5; };
  for (int call = 0, kills = 0; kills < kKills; ++call) {
    ASSERT_LT(call, 20 * kKills) << "the program nearly always ends before it is killed";
    const bool flips = is_heads(), replace = random.uniform() < 0.75;
    std::set<std::string> asked{kFirst};
    std::string list;
    for (const auto& entry : expected[0]) {
      if (is_heads()) asked.insert(entry.first);
      if (asked.contains(entry.first)) list += entry.first + "\n";
    }
    write_file("asked.txt", list);
    const std::string arguments = command(
        flips, fmt::format("--out masks --cases asked.txt --probabilities{}", replace ? " --replace" : ""));
    SCOPED_TRACE(fmt::format("call {}: {}", call, arguments));

    const Masks before = masks_in("masks");
    const int status = kill_after(1 + static_cast<int>(random.uniform() * 12), arguments);
    // Only a call without --replace may be refused: a kill leaves nothing to clean up.
    ASSERT_TRUE(status == 0 || status == 128 + SIGKILL || (status == 2 && !replace)) << status;
    kills += status == 128 + SIGKILL ? 1 : 0;

    const Masks after = masks_in("masks");
    for (const auto& [id, successor] : expected[flips ? 1 : 0]) {
      const auto file_in = [&case_id = id](const Masks& masks) {
        return masks.contains(case_id) ? masks.at(case_id) : "none";
      };
      const bool may_change = asked.contains(id) && status != 2 && (replace || !before.contains(id));
      const bool is_new = file_in(after) == successor;
      ASSERT_TRUE(file_in(after) == file_in(before) || (may_change && is_new)) << id;
      ASSERT_TRUE(is_new || status != 0 || !asked.contains(id)) << id;
    }
  }
  run(command(true, "--out masks --replace"));
  EXPECT_TRUE(masks_in("masks") == expected[1]);
}

}  // namespace
}  // namespace gyrus::testing
