#include "apps/segmentation/prepare.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/log.h"
#include "data/images/nifti.h"
#include "data/parallel.h"
#include "data/preparation/case_images.h"
#include "data/registration/itk_transform.h"
#include "eval/output_folder.h"
#include "eval/reports/table.h"

namespace gyrus {
namespace {

std::string file_name(const Case& scan_case, const std::string& part, const char* ending = ".nii.gz") {
  const std::string name = fmt::format("{}_{}{}", scan_case.id, part, ending);
  if (name.contains('/')) throw InputError("the channel '{}' cannot name a file. Rename it", part);
  return fmt::format("{}/{}", scan_case.id, name);
}

std::vector<std::string> names_to_claim(const Dataset& data) {
  std::vector<std::string> names;
  for (const Case& scan_case : data.cases) {
    for (const auto& entry : scan_case.images) {
      names.push_back(file_name(scan_case, entry.first));
      names.push_back(file_name(scan_case, entry.first, ".tfm"));
    }
    names.push_back(file_name(scan_case, "brain"));
    names.push_back(file_name(scan_case, "seg"));
    names.push_back(file_name(scan_case, "about", ".csv"));
  }
  return names;
}

Preprocessing reading_for(const Case& scan_case, bool keeps_skull) {
  std::vector<std::string> names;
  names.reserve(scan_case.images.size());
  for (const auto& entry : scan_case.images) names.push_back(entry.first);
  if (names.empty()) throw InputError("{}: case {} has no image", scan_case.source.string(), scan_case.id);
  if (keeps_skull || !has_modality(names))
    return {.channels = channels_named(names, Normalisation::kPerImage), .anatomy = Anatomy::kAny};
  return {.channels = channels_named(names)};
}

// The voxels that any channel shows, on the source's grid.
Mask shown_voxels(const CaseImages& images) {
  Mask shown(images.channels[0].grid);
  for (const Volume<float>& channel : images.channels) {
    for (std::size_t i = 0; i < shown.voxels.size(); ++i) shown.voxels[i] |= channel.voxels[i] != 0 ? 1 : 0;
  }
  return realign(shown, images.source);
}

Table describe_case(const Case& scan_case) {
  std::vector<Cell> cells{scan_case.id, scan_case.patient, scan_case.date};
  cells.emplace_back(scan_case.grade == Grade::kUnknown ? "" : name(scan_case.grade));
  Table table({"case", "patient", "date", "grade"});
  table.add_row(std::move(cells));
  return table;
}

// The values that a mask is read and written in.
struct Labels {
  LabelScheme read, written;
};

// The files are named as in BraTS 2018, so a tumour with its three regions must have that year's values.
Labels choose_labels(const Dataset& data, const std::optional<LabelScheme>& given) {
  const LabelScheme read = given ? *given : mask_scheme(data);
  const bool is_brats = read.is_tumour && read.regions.size() >= tumour_regions().size();
  return {read, is_brats ? brats2018_scheme() : read};
}

void prepare_case(const Case& scan_case, bool keeps_skull, const std::optional<Labels>& labels,
                  OutputFolder& folder) {
  const Preprocessing reading = reading_for(scan_case, keeps_skull);
  Findings findings;
  std::optional<CaseImages> images = read_case_images(scan_case, reading, findings);
  findings.raise();
  RawSteps& steps = images.value().raw;
  for (const auto& lines : {scan_case.choices, describe_steps(steps)}) {
    for (const std::string& line : lines) inform("case {}: {}", scan_case.id, line);
  }
  if (steps.images.empty()) {
    ByChannel<std::shared_ptr<const Image>> as_they_came;
    for (const auto& [channel, file] : scan_case.images) as_they_came[channel] = file.read();
    steps = align_images(scan_case, as_they_came, false);
  }

  const NiftiHeader like = header_like(scan_case.images.begin()->second.path, images->source);
  std::map<std::string, std::function<void(const Path&)>> writers;  // by file name
  for (const auto& entry : steps.images) {
    const std::string& channel = entry.first;
    writers[file_name(scan_case, channel)] = [&](const Path& file) {
      write_nifti(file, prepared_image(steps, channel)->read_frame(), like);
    };
    writers[file_name(scan_case, channel, ".tfm")] = [&](const Path& file) {
      const bool has_moved = steps.alignments.contains(channel);
      write_file(file, itk_transform_text(has_moved ? steps.alignments.at(channel).registration.to_moving
                                                    : Affine()));
    };
  }
  writers[file_name(scan_case, "about", ".csv")] = [&](const Path& file) {
    write_file(file, describe_case(scan_case).csv());
  };
  if (reading.is_of_brains()) {
    writers[file_name(scan_case, "brain")] = [&](const Path& file) {
      write_nifti(file, steps.brain ? *steps.brain : shown_voxels(*images), like);
    };
  }
  if (scan_case.mask) {
    writers[file_name(scan_case, "seg")] = [&](const Path& file) {
      Mask mask =
          move_mask(read_mask(scan_case, labels->read), images->source, steps.alignments, *scan_case.mask);
      translate_labels(mask.voxels, labels->read, labels->written);
      write_mask(file, std::move(mask), labels->written, like);
    };
  }

  // All files are whole before any replaces an earlier call's, which might be of other scans and must not
  // stay.
  const std::vector listed(std::from_range, writers);
  std::vector<Effect> renames(listed.size());
  parallel_for(listed.size(), [&](int i) {
    folder.write(listed[i].first, listed[i].second, [&](const Effect& rename) { renames[i] = rename; });
  });
  for (const std::string& earlier : folder.earlier_files()) {
    if (earlier.starts_with(scan_case.id + "/") && !writers.contains(earlier)) folder.remove(earlier);
  }
  std::ranges::for_each(renames, at_once);
}

}  // namespace

int run_prepare(const PrepareOptions& options) {
  Dataset data = open_dataset(options.data, {.series = options.raw.series});
  if (std::error_code absent; std::filesystem::equivalent(options.data, options.out, absent))
    throw InputError("{}: is the input. Choose another --out", options.out.string());
  std::optional<Labels> labels;
  if (std::ranges::any_of(data.cases, &Case::has_mask)) {
    labels = choose_labels(data, options.labels);
    inform("Labels:  {}", labels->written.text());
  }
  const std::optional<LabelScheme> scheme = labels ? labels->read : data.scheme;
  const bool is_of_other_organs = scheme && !shows_brain_tumours(data.channels, *scheme);
  if (!options.cases.empty()) select_cases(data, options.cases);
  allow_raw_scans(data.cases, options.raw);

  OutputFolder folder(options.out, "prepare", names_to_claim(data));
  int failed = 0;
  for (const Case& scan_case : data.cases) {
    try {
      prepare_case(scan_case, options.keeps_skulls || is_of_other_organs, labels, folder);
      fmt::print("{}\n", (options.out / scan_case.id).string());
    } catch (const InputError& error) {
      log_error(error.what());
      ++failed;
    }
  }
  if (failed > 0) log_error(fmt::format("{} of {} cases failed, as said above", failed, data.cases.size()));
  return failed == 0 ? 0 : 2;
}

}  // namespace gyrus
