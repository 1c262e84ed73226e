#include "apps/segmentation/predict.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "base/log.h"
#include "base/progress.h"
#include "data/preparation/case_images.h"
#include "eval/prediction/case_workers.h"
#include "eval/prediction/output/output_labels.h"
#include "eval/prediction/output/prediction_folder.h"
#include "eval/reports/patient/page.h"
#include "models/built_in.h"

namespace gyrus {
namespace {

Dataset open_input(const PredictOptions& options, ChannelHints hints, std::vector<Case>& every_case,
                   Findings& findings) {
  hints.series = options.raw.series;
  ByChannel<Path> files = options.loose_files;
  std::erase_if(files, [](const auto& entry) { return entry.second.empty(); });
  if (files.empty() == options.data.empty())
    throw InputError("give either DATA, or files with --flair, --t1, --t1ce and --t2");
  Dataset data = files.empty() ? open_dataset(options.data, findings, hints) : loose_files(files);
  findings.raise();
  every_case = data.cases;
  if (!options.cases.empty()) select_cases(data, options.cases);
  allow_raw_scans(data.cases, options.raw);
  if (!options.grade.empty()) {
    const Grade grade = find_grade(options.grade).value();
    for (Case& scan_case : data.cases) {
      if (scan_case.grade != Grade::kUnknown && scan_case.grade != grade) {
        warn("{}",
             findings.warnings.emplace_back(fmt::format("case {} is {}, and is predicted as {}", scan_case.id,
                                                        name(scan_case.grade), name(grade))));
      }
      scan_case.grade = grade;
    }
  }
  return data;
}

PredictionFolder open_output(const PredictOptions& options, const Dataset& data, const Ensemble& ensemble,
                             DType precision) {
  const PredictionSettings& settings = options.settings;
  PredictionRecord record{
      options.labels ? *options.labels : output_scheme(data, ensemble.principal()),
      {},
      fmt::format("{}, {}{}{}{}{}", ensemble.identity(), name_of(precision), settings.flips ? ", flips" : "",
                  settings.post_process ? "" : ", no post-processing",
                  settings.with_skulls ? ", with skulls" : "",
                  options.grade.empty() ? "" : ", as " + options.grade)};
  if (options.raw.always_registers) record.model += ", registered";
  if (!options.raw.brain_masks.empty()) record.model += ", with given brain masks";
  record.regions = output_regions(data, record.scheme, ensemble.regions());
  for (const Case& scan_case : data.cases) record.cases.insert(scan_case.id);
  std::vector<MapKind> maps;
  if (settings.probabilities) maps.push_back(MapKind::kProbability);
  if (settings.uncertainty) maps.push_back(MapKind::kUncertainty);
  std::vector<std::string> other_files;
  for (const Case& scan_case : data.cases) {
    other_files.push_back(page_name(scan_case.patient));
    for (const auto& entry : scan_case.images) {
      if (options.each_grid) other_files.push_back(grid_mask_name(scan_case.id, entry.first));
    }
  }
  return {options.out, std::move(record), maps,
          options.replace ? Replace::kOtherSettingsToo : Replace::kOwnResults, std::move(other_files)};
}

// Whether `text` has the name, and not just as a part of a longer one.
bool mentions(std::string_view text, const std::string& name) {
  const auto goes_on = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
    if (!goes_on(at - 1) && !goes_on(at + name.size())) return true;
  }
  return false;
}

std::vector<OtherGrid> other_grids(const Case& scan_case, const CaseImages& images) {
  std::vector<OtherGrid> grids;
  for (const std::string& channel : images.hashes | std::views::keys | std::views::drop(1)) {
    const ImageFile& file = scan_case.images.at(channel);
    if (const auto found = images.raw.alignments.find(channel); found != images.raw.alignments.end()) {
      grids.push_back(
          {channel, file.path, found->second.own, found->second.registration.to_moving.inverse()});
    } else {
      grids.push_back({channel, file.path, file.header().grid});
    }
  }
  return grids;
}

void add_prediction(CaseResult& result, Prediction& prediction, const Ensemble& ensemble,
                    const PredictionRecord& record) {
  translate_labels(prediction.mask.voxels, ensemble.scheme(), record.scheme);
  result.mask = std::move(prediction.mask);
  result.is_seen = prediction.is_seen;
  result.is_whole_only = prediction.regions.size() < ensemble.regions().size();
  result.notes.append_range(prediction.notes);
  const auto add = [&](MapKind kind, std::vector<Volume<float>>& maps) {
    for (std::size_t i = 0; i < maps.size(); ++i) {
      const std::string& region = prediction.regions[i].name();
      if (find_region(record.regions, region) != nullptr)
        result.maps.push_back({kind, region, std::move(maps[i])});
    }
  };
  add(MapKind::kProbability, prediction.probabilities);
  add(MapKind::kUncertainty, prediction.uncertainties);
}

}  // namespace

int run_predict(const PredictOptions& options) {
  const Compute compute = open_compute(options.device);
  Ensemble ensemble(options.models.empty() ? std::vector{built_in_path("glioma")} : options.models, compute);
  std::vector<Case> every_case;
  Findings opening;
  Dataset data = open_input(options, ensemble.channel_hints(), every_case, opening);
  PredictionFolder folder = open_output(options, data, ensemble, compute.precision);
  inform("Labels:  {}", folder.asked().scheme.text());
  if (ensemble.leaves_out_enhancing()) warn("{}", kNoEnhancing);
  if (const ModelSpec& model = ensemble.principal(); !model.seen.empty())
    add_other_visits(data.cases, every_case, model.task.preprocessing.channel_names());

  const auto predict_case = [&](int index, const Scheduler& schedule) {
    const Case& scan_case = data.cases[index];
    CaseResult result{.patient = scan_case.patient, .date = scan_case.date};
    for (const std::string& warning : opening.warnings) {
      if (every_case.size() == 1 || mentions(warning, scan_case.id)) result.notes.push_back(warning);
    }
    const auto tell = [&](const std::vector<std::string>& lines) {
      result.steps.append_range(lines);
      for (const std::string& line : lines)
        schedule([id = scan_case.id, line] { inform("case {}: {}", id, line); });
    };
    tell(scan_case.choices);
    Prediction prediction =
        ensemble.predict(scan_case, options.settings, schedule,
                         [&](const CaseImages& images, const Preprocessing& preprocessing) {
                           tell(describe_steps(images.raw));
                           if (images.raw.images.empty())
                             result.steps.emplace_back("the images were used as they came, on one grid");
                           result.views = view_case(images, preprocessing);
                           if (options.each_grid) result.other_grids = other_grids(scan_case, images);
                         });
    add_prediction(result, prediction, ensemble, folder.asked());
    folder.write_case(scan_case.id, prediction.scan, std::move(result), schedule);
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
    } catch (const std::bad_alloc&) {
      log_error(fmt::format("case {}: does not fit in memory. Give it more, or crop or downsample the scan",
                            data.cases[index].id));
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
  if (!volumes.empty()) {
    fmt::print("{}", volumes.text());
    inform("Report: {}", folder.index_file().string());
  }
  if (failed > 0)
    log_error(
        fmt::format("{} of {} cases failed, as said above, and got no new mask", failed, data.cases.size()));
  return failed == 0 ? 0 : is_input_at_fault ? 2 : 1;
}

}  // namespace gyrus
