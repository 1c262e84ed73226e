#include "apps/predict.h"

#include "base/log.h"
#include "base/progress.h"
#include "eval/case_workers.h"
#include "eval/prediction_folder.h"

namespace gyrus {
namespace {

DataSet open_input(const PredictOptions& options) {
  std::map<Modality, Path> files = options.loose_files;
  std::erase_if(files, [](const auto& entry) { return entry.second.empty(); });
  if (files.empty() == options.data.empty())
    throw InputError("give either DATA, or files with --flair, --t1, --t1ce and --t2");
  DataSet data = files.empty() ? open_dataset(options.data) : loose_files(files);
  if (!options.cases.empty()) select_cases(data, options.cases);
  if (!options.grade.empty()) {
    const Grade grade = find_grade(options.grade).value();
    for (Case& scan_case : data.cases) {
      if (scan_case.grade != Grade::kUnknown && scan_case.grade != grade) {
        warn("case {} is {}, and is predicted as {}", scan_case.id, name(scan_case.grade), name(grade));
      }
      scan_case.grade = grade;
    }
  }
  return data;
}

PredictionFolder open_output(const PredictOptions& options, const DataSet& data, const Ensemble& ensemble,
                             DType precision) {
  const PredictionSettings& settings = options.settings;
  PredictionRecord record{
      data.scheme.value_or(ensemble.scheme()), ensemble.regions(),
      fmt::format("{}, {}{}{}{}", ensemble.identity(), name_of(precision), settings.flips ? ", flips" : "",
                  settings.post_process ? "" : ", no post-processing",
                  options.grade.empty() ? "" : ", as " + options.grade)};
  // A data set of plain outlines has no values for the inner regions.
  std::erase_if(record.regions, [&](Region region) { return !record.scheme.labels(region); });
  if (record.regions.empty())
    throw InputError("{}: its labels have none of the model's regions", data.source.string());
  for (const Case& scan_case : data.cases) {
    record.cases.insert(scan_case.id);
    if (ensemble.has_seen(scan_case)) record.seen.insert(scan_case.id);
  }
  std::vector<MapKind> maps;
  if (settings.probabilities) maps.push_back(MapKind::kProbability);
  if (settings.uncertainty) maps.push_back(MapKind::kUncertainty);
  return {options.out, std::move(record), maps};
}

}  // namespace

int run_predict(const PredictOptions& options) {
  const DataSet data = open_input(options);
  const Compute compute = open_compute(options.device);
  Ensemble ensemble(options.models, compute);
  PredictionFolder folder = open_output(options, data, ensemble, compute.precision);

  const auto predict_case = [&](int index, const Scheduler& schedule) {
    const Case& scan_case = data.cases[index];
    Prediction prediction = ensemble.predict(scan_case, options.settings, schedule);
    const auto write_maps = [&](MapKind kind, const std::vector<Volume<float>>& maps) {
      for (std::size_t i = 0; i < maps.size(); ++i) {
        const Region region = ensemble.regions()[i];
        if (data.scheme.value_or(ensemble.scheme()).labels(region))
          folder.write_map(scan_case.id, prediction.scan, kind, region, maps[i], schedule);
      }
    };
    write_maps(MapKind::kProbability, prediction.probabilities);
    write_maps(MapKind::kUncertainty, prediction.uncertainties);
    folder.write_case(scan_case.id, prediction.scan, std::move(prediction.mask), schedule);
  };

  Progress progress("predict", "cases");
  int failed = 0;
  bool is_input_at_fault = true;
  const auto end_case = [&](int index, const std::exception_ptr& failure) {
    try {
      if (failure) std::rethrow_exception(failure);
    } catch (const InputError& error) {
      log_error(error.what());
      ++failed;
    } catch (const Error& error) {
      log_error(fmt::format("case {}: {}", data.cases[index].id, error.what()));
      ++failed;
      is_input_at_fault = false;
    }
    progress.update(index + 1, std::ssize(data.cases));
  };
  // Reading a model forks, so the workers start only now.
  const CaseWorkers workers = choose_workers(*compute.device, data.cases);
  run_in_order(static_cast<int>(data.cases.size()), workers.count, workers.threads_each, predict_case,
               end_case);

  const Table volumes = folder.finish();
  if (!volumes.empty()) fmt::print("{}", volumes.text());
  if (failed > 0) log_error(fmt::format("{} of {} cases have no mask", failed, data.cases.size()));
  return failed == 0 ? 0 : is_input_at_fault ? 2 : 1;
}

}  // namespace gyrus
