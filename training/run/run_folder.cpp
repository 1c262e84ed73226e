#include "training/run/run_folder.h"

#include <libdeflate.h>
#include <unistd.h>

#include <algorithm>

#include "base/json_file.h"
#include "base/log.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;

constexpr int kFormat = 2;

OrderedJson describe(const ExperimentOptions& options, const Cohort& cohort, const Model& start) {
  auto checksums = OrderedJson::object(), split = OrderedJson::object();
  const std::vector<Case>& cases = cohort.data.cases;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    checksums[cases[i].id] = fmt::format("{:08x}", cohort.scans[i].fingerprint(cases[i].grade));
    split[cases[i].id] = "train";
  }
  for (const Fold& fold : cohort.folds) {
    for (const int i : fold.split.test)
      split[cases[i].id] = fold.folder.empty() ? "holdout" : fold.folder.string();
  }
  // Random weights are fixed by the seed, but their last bits may differ between maths libraries.
  const bool is_random = options.model.from.empty() && options.model.weights.empty();
  return {{"format", kFormat},
          {"version", GYRUS_VERSION},
          {"run",
           {{"command", options.command},
            {"starting weights", is_random ? "random" : fmt::format("{:08x}", checksum(start.arrays))}}},
          {"settings", options.recorded},
          {"inputs", options.inputs},
          {"derived", OrderedJson::object()},
          {"schedule", OrderedJson::object()},
          {"arithmetic", OrderedJson::array()},
          {"starting_model", OrderedJson::parse(describe_as_json(start.spec))},
          {"split", split},
          {"data", checksums}};
}

// From the config.json of the run that this one repeats.
void adopt_schedule(const std::string& text, OrderedJson& config) {
  try {
    const auto schedule = OrderedJson::parse(text);
    config["derived"] = schedule.at("derived").get<std::map<std::string, int>>();
    config["schedule"] =
        schedule.at("schedule").get<std::map<std::string, std::vector<std::array<int, 3>>>>();
  } catch (const OrderedJson::exception& error) {
    throw InputError("--config: its schedule is not as a run records it: {}", error.what());
  }
}

// Such as `--seed was "0" and is now "1"`. Empty if there is none.
std::string first_difference(const OrderedJson& before, const OrderedJson& now) {
  const std::pair<const char*, const char*> sections[] = {{"run", "the "},
                                                          {"settings", "--"},
                                                          {"data", "the checksum of case "},
                                                          {"split", "the split of case "}};
  for (const auto& [section, prefix] : sections) {
    const OrderedJson &old_values = before.at(section), &new_values = now.at(section);
    for (const OrderedJson* side : {&old_values, &new_values}) {
      for (const auto& item : side->items()) {
        const auto text = [&](const OrderedJson& values) {
          return values.value(item.key(), std::string("not given"));
        };
        if (text(old_values) == text(new_values)) continue;
        return fmt::format("{}{} was {} and is now {}", prefix, item.key(), text(old_values),
                           text(new_values));
      }
    }
  }
  return {};
}

// The first file in or below the folder whose name `matches`. Runs nest no deeper than stages within folds.
std::optional<Path> find_file(const Path& folder, const std::function<bool(const Path&)>& matches) {
  std::error_code absent;
  for (fs::recursive_directory_iterator entry(folder, absent), end; entry != end; ++entry) {
    if (matches(entry->path().filename())) return entry->path();
    if (entry.depth() == 3) entry.disable_recursion_pending();
  }
  return std::nullopt;
}

bool is_saved_work(const Path& name) { return name == kModelFile || name == kCheckpointFile; }

bool is_result_name(const Path& name) { return std::ranges::contains(kResultFiles, name.string()); }

// Its logs and reports would be taken for the new run's.
void remove_failed_attempt(const Path& folder) {
  if (find_file(folder, is_saved_work)) return;
  const auto is_log = [](const Path& name) { return name == kLogFile; };
  while (const std::optional<Path> log = find_file(folder, is_log)) {
    for (const char* name : kResultFiles) fs::remove(log->parent_path() / name);
  }
}

}  // namespace

void require_writable_folder(const Path& path) {
  Path existing = fs::absolute(path);
  for (std::error_code hidden; !fs::exists(existing, hidden);) existing = existing.parent_path();
  if (!fs::is_directory(existing)) throw InputError("{}: is a file. Give --out a folder", existing.string());
  if (access(existing.c_str(), W_OK | X_OK) != 0) {
    throw InputError("{}: cannot be written: {}. Give --out a folder that you can write to",
                     existing.string(), std::generic_category().message(errno));
  }
}

EarlierRun read_earlier_run(const ExperimentOptions& options, ProcessGroup& group) {
  EarlierRun earlier;
  const auto read = [&](const OrderedJson& config) {
    // An attempt that saved nothing gives way to any other command.
    if (config.at("settings").get<std::map<std::string, std::string>>() != options.recorded &&
        !find_file(options.out, is_saved_work))
      return;
    // A config.json without "arithmetic" is of a run in fp32.
    const auto calls = config.value("arithmetic", std::vector<std::string>());
    earlier = {config.at("format") == 1, "fp32",
               find_file(options.out, is_saved_work)
                   ? config.value("starting_model", OrderedJson::object()).dump()
                   : ""};
    for (const std::string precision : {"bf16", "fp16"}) {
      if (!calls.empty() && calls[0].contains(" in " + precision)) earlier.precision = precision;
    }
  };
  if (group.leads())
    Findings().attempt([&] { read_json_file(options.out / kConfigFile, "train", kFormat, read); });
  return {group.from_leader(earlier.is_format_1), group.from_leader(earlier.precision),
          group.from_leader(earlier.starting_model)};
}

RunFolder::RunFolder(const ExperimentOptions& options, const Cohort& cohort, const Model& start,
                     ProcessGroup& group, bool is_format_1)
    : path_(options.out),
      group_(group),
      config_(
          std::make_unique<OrderedJson>(OrderedJson::parse(json_text(describe(options, cohort, start))))) {
  if (is_format_1) (*config_)["format"] = 1;
  if (!options.budget.schedule.empty()) adopt_schedule(options.budget.schedule, *config_);
  if (group.leads()) {
    // In this order, since a job beside this one writes its config.json before anything else.
    const std::optional<Path> taken = find_file(path_, is_result_name);
    if (taken && !fs::exists(path_ / kConfigFile)) {
      throw InputError("{}: is not from a run in {}, and might be overwritten. Choose another --out",
                       taken->string(), path_.string());
    }
    adopt_config(false);
  }
  agree_with_leader();
}

RunFolder::~RunFolder() = default;

std::string RunFolder::id() const { return config_->at("id"); }

bool RunFolder::adopt_config(bool is_in_use) {
  if (!fs::exists(path_ / kConfigFile)) return false;
  const std::string command = config_->at("run").at("command");
  return read_json_file(path_ / kConfigFile, "gyrus " + command, kFormat, [&](const OrderedJson& before) {
    if (const std::string difference = first_difference(before, *config_); !difference.empty()) {
      if (!is_in_use && !find_file(path_, is_saved_work)) return false;
      throw InputError("{}: holds another run: {}. Choose another --out, or remove the folder",
                       path_.string(), difference);
    }
    for (const auto& [name, value] : before.at("derived").get<std::map<std::string, int>>())
      (*config_)["derived"][name] = value;
    if (before.contains("schedule")) (*config_)["schedule"] = before.at("schedule");
    (*config_)["arithmetic"] = before.value("arithmetic", std::vector<std::string>());
    if (before.contains("id")) (*config_)["id"] = before.at("id").get<std::string>();
    return before.contains("id") && before.at("inputs") == config_->at("inputs") &&
           before.at("derived").size() == config_->at("derived").size();
  });
}

void RunFolder::agree_with_leader() {
  if (group_.size == 1) return;
  const auto leaders = OrderedJson::parse(group_.from_leader(json_text(*config_)));
  if (const std::string difference = first_difference(leaders, *config_); !difference.empty()) {
    throw InputError("process {} differs from the first: {}. All need the same command and data", group_.rank,
                     difference);
  }
  *config_ = leaders;
}

int RunFolder::derived(const std::string& name, const std::function<int()>& derive) {
  if (!(*config_)["derived"].contains(name)) {
    const int value = group_.from_leader(derive());
    (*config_)["derived"][name] = value;
  }
  return (*config_)["derived"][name];
}

// For the holder of config.json's lock, under which all work is claimed.
bool RunFolder::is_in_use() const {
  return std::ranges::any_of(
      fs::directory_iterator(lock_file(kConfigFile).parent_path()), [&](const Path& file) {
        return file != lock_file(kConfigFile) && FileLock(file).try_lock() != FileLock::State::kHeld;
      });
}

void RunFolder::commit(const std::vector<Path>& work, const std::string& arithmetic) {
  if (group_.leads()) {
    FileLock turn(lock_file(kConfigFile));
    const bool is_alone = turn.wait() == FileLock::State::kHeld;
    if (is_alone) {
      remove_partial_files(path_ / kConfigFile);
    } else {
      warn("{}: its file system has no locks, so take care that no two jobs have the same fold or arm",
           path_.string());
    }
    const bool is_up_to_date = adopt_config(!is_alone || (!find_file(path_, is_saved_work) && is_in_use()));
    claim(work);
    if (!config_->contains("id")) {
      remove_failed_attempt(path_);
      const std::string text = json_text(*config_);
      (*config_)["id"] = fmt::format("{:08x}", libdeflate_crc32(0, text.data(), text.size()));
    }
    OrderedJson& noted = (*config_)["arithmetic"];
    const bool is_new = std::find(noted.begin(), noted.end(), arithmetic) == noted.end();
    if (is_new && !noted.empty())
      warn("this call uses {}, and an earlier one {}. Rounding differs between them", arithmetic,
           noted.back().get<std::string>());
    if (is_new) noted.push_back(arithmetic);
    if (is_new || !is_up_to_date) write_file(path_ / kConfigFile, json_text(*config_));
  }
  agree_with_leader();
}

std::vector<Revision> RunFolder::revisions(const std::string& folder) const {
  std::vector<Revision> revisions;
  for (const OrderedJson& entry : config_->at("schedule").value(folder, OrderedJson::array()))
    revisions.push_back({entry.at(0), entry.at(1), std::max(entry.at(1).get<int>(), entry.at(2).get<int>())});
  return revisions;
}

void RunFolder::record_revisions(const std::string& folder, const std::vector<Revision>& revisions) const {
  FileLock turn(lock_file(kConfigFile));
  turn.wait();
  // From the disk, where other jobs record their folds.
  OrderedJson config =
      read_json_file(path_ / kConfigFile, "train", kFormat, [](const OrderedJson& json) { return json; });
  OrderedJson& entries = config["schedule"][folder] = OrderedJson::array();
  for (const auto& [phase, step, steps] : revisions) entries.push_back({phase, step, steps});
  write_file(path_ / kConfigFile, json_text(config));
}

Path RunFolder::lock_file(const Path& name) const {
  std::string flat = name.string();
  std::ranges::replace(flat, '/', '.');
  return path_ / ".locks" / ("run." + flat);
}

void RunFolder::claim(const std::vector<Path>& names) {
  for (const Path& name : names) {
    const Path file = lock_file(name);
    if (claims_.try_emplace(file, file).first->second.try_lock() != FileLock::State::kTaken) continue;
    throw InputError(
        "{}: is locked by another job that is running now. Wait for it to end, or take another --fold or "
        "--shard",
        (path_ / name).string());
  }
}

std::unique_ptr<FileLock> RunFolder::await(const Path& name) const {
  if (!group_.leads() || claims_.contains(lock_file(name))) return nullptr;
  auto lock = std::make_unique<FileLock>(lock_file(name));
  if (lock->try_lock() == FileLock::State::kTaken) {
    inform("{}: waiting for the job that has it", (path_ / name).string());
    lock->wait();
  }
  return lock;
}

void RunFolder::write_shared(const Path& name, std::string_view bytes) const {
  FileLock turn(lock_file(kConfigFile));
  if (turn.wait() == FileLock::State::kHeld) remove_partial_files(path_ / name);
  write_file(path_ / name, bytes);
}

}  // namespace gyrus
