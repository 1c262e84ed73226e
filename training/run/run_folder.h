#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/file_lock.h"
#include "eval/reports/report.h"
#include "models/model.h"
#include "optim/process_group.h"
#include "training/run/checkpoint.h"
#include "training/run/pacer.h"
#include "training/setup/cohort.h"

namespace gyrus {

inline constexpr const char *kScoresFile = "scores.csv", *kTableFile = "table.csv";
inline constexpr std::array kResultFiles{kModelFile,  kCheckpointFile, kLastGoodFile, kLogFile,
                                         kScoresFile, kTableFile,      kReportFile};

// Refuses a path that cannot become a run's folder. Writes nothing.
void require_writable_folder(const Path& path);

// What an earlier call of a command has settled, and must be known before the data is read or a device
// opened.
struct EarlierRun {
  bool is_format_1 = false;
  std::string precision;       // that it began in; empty if there is no run
  std::string starting_model;  // its description, with the plan that was made for that call's device
};
// Every rank must ask. A config.json that cannot be read is left for RunFolder to
// refuse.
EarlierRun read_earlier_run(const ExperimentOptions& options, ProcessGroup& group);

// A run's config.json, which makes sure that whatever is in the folder belongs to this experiment, and its
// locks, which let several jobs work in it at once. The other ranks never touch the folder, and
// need not see it.
class RunFolder {
 public:
  // Refuses a folder with a run of other settings or data, naming the difference, and one with files of our
  // names that no run wrote. An attempt that saved no model or checkpoint does not count. Writes nothing.
  RunFolder(const ExperimentOptions& options, const Cohort& cohort, const Model& start, ProcessGroup& group,
            bool is_format_1);
  ~RunFolder();

  const Path& path() const { return path_; }
  // Of a path inside the folder, wherever the folder is moved to.
  std::string name_of(const Path& inside) const { return inside.lexically_relative(path_); }
  // Tells this run's checkpoints from those of others.
  std::string id() const;

  // A value that depends on the machine. It is worked out once, and later calls of the command keep it.
  // Every rank derives it, and rank 0's counts.
  int derived(const std::string& name, const std::function<int()>& derive);

  // Writes config.json, noting how this call computes; if another job has been quicker, takes over its
  // derived values instead. Then holds the locks of these pieces of work for good. Refuses if another job has
  // one.
  void commit(const std::vector<Path>& work, const std::string& arithmetic);

  // How the schedule of the model in `folder` was revised to keep to --minutes. Recording is for rank 0.
  std::vector<Revision> revisions(const std::string& folder) const;
  void record_revisions(const std::string& folder, const std::vector<Revision>& revisions) const;

  // For work that several jobs have in common: waits its turn, which lasts as long as the result.
  [[nodiscard]] std::unique_ptr<FileLock> await(const Path& name) const;

  // Writes a file that other jobs may be writing too. For rank 0.
  void write_shared(const Path& name, std::string_view bytes) const;

 private:
  // Checks config.json and takes over what was settled there. False if it needs writing.
  bool adopt_config(bool is_in_use);
  bool is_in_use() const;
  void claim(const std::vector<Path>& names);
  void agree_with_leader();
  Path lock_file(const Path& name) const;

  Path path_;
  ProcessGroup& group_;
  std::unique_ptr<nlohmann::ordered_json> config_;
  std::map<Path, FileLock> claims_;  // by lock file
};

}  // namespace gyrus
