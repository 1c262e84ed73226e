#include "eval/prediction/find_models.h"

#include <set>

#include "base/json_file.h"
#include "base/log.h"
#include "data/tables/text.h"
#include "models/built_in.h"
#include "models/model.h"

namespace gyrus {
namespace {

namespace fs = std::filesystem;

// Those that have a folder, and those that the run's config.json plans. An arm of `grade` has that above it.
std::set<std::string> folds_of(const Path& run) {
  std::set<std::string> folds;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(run, absent)) {
    if (entry.is_directory()) folds.insert(entry.path().filename());
  }
  const bool is_arm = !folds.empty() && !fs::exists(run / kConfigFile);
  if (const Path config = (is_arm ? run / ".." : run) / kConfigFile; fs::exists(config)) {
    const auto json = OrderedJson::parse(read_file(config, 1 << 28), nullptr, false);
    for (const OrderedJson& side : json.contains("split") ? json["split"] : OrderedJson::object()) {
      if (side.is_string()) folds.insert(side.get<std::string>());
    }
  }
  std::erase_if(folds, [](const std::string& name) { return !name.starts_with("fold-"); });
  return folds;
}

std::vector<Path> planned_models(const Path& run) {
  const std::set<std::string> folds = fs::exists(run / kModelFile) ? std::set<std::string>() : folds_of(run);
  if (folds.empty()) return {run / kModelFile};
  std::vector<Path> models;
  models.reserve(folds.size());
  for (const std::string& fold : folds) models.push_back(run / fold / kModelFile);
  return models;
}

}  // namespace

std::vector<Path> find_models(const Path& run_or_file) {
  if (!fs::is_directory(run_or_file)) return {resolve_model_name(run_or_file)};
  const Path& run = run_or_file;
  const bool has_arms = !fs::exists(run / kModelFile) && (fs::exists(run / "hgg") || fs::exists(run / "lgg"));
  std::vector<Path> found;
  std::vector<std::string> missing;
  for (const Path& part : has_arms ? std::vector{run / "hgg", run / "lgg"} : std::vector{run}) {
    for (const Path& model : planned_models(part)) {
      if (fs::exists(model)) found.push_back(model);
      if (!fs::exists(model)) missing.push_back(model.lexically_relative(run));
    }
  }
  if (missing.empty()) return found;
  if (!found.empty()) {
    throw InputError(
        "{}: is not finished: it lacks {}. Run its command again to finish it, or name one model, such as {}",
        run.string(), join_few(missing), found[0].string());
  }
  if (fs::exists(run / kLastGoodFile)) {
    warn("{}: diverged, so this is its last good model and not a finished one", run.string());
    return {run / kLastGoodFile};
  }
  if (const Path checkpoint = run / kCheckpointFile; fs::exists(checkpoint)) {
    throw InputError(
        "{}: is not finished. Run its command again to resume it, or name {} to see how far it is",
        run.string(), checkpoint.string());
  }
  throw InputError("{}: holds no {}. Name the folder of a finished run, or a model file", run.string(),
                   kModelFile);
}

}  // namespace gyrus
