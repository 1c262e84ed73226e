#include "apps/segmentation/inspect.h"

#include <ranges>

#include "base/json_file.h"
#include "base/log.h"
#include "data/images/formats.h"
#include "data/layouts/case_names.h"
#include "data/tables/text.h"
#include "eval/prediction/find_models.h"
#include "eval/reports/picture.h"
#include "eval/reports/table.h"
#include "models/built_in.h"
#include "models/network.h"
#include "weights/model_file.h"

namespace gyrus {
namespace {

void print_json(const OrderedJson& json) { fmt::print("{}", json_text(json)); }

OrderedJson describe_model(const Path& path) {
  const ModelFile file = read_any_model_file(path);
  auto json = OrderedJson::parse(file.description, nullptr, false);
  if (!json.is_object()) throw InputError("{}: does not describe its model", path.string());
  if (json.contains("net")) {
    const ModelSpec spec = read_model(path).spec;
    json["modalities"] = spec.task.preprocessing.channel_names();
    json["regions"] = names_of(spec.task.targets);
    json["labels"] = spec.task.scheme.text();
    json["parameters"] = Network(spec).parameters().trainable_count();
  }
  json["arrays"] = file.arrays.size();
  json["checksum"] = fmt::format("{:08x}", checksum(file.arrays));
  return json;
}

bool is_run(const Path& folder) {
  std::error_code ignored;
  for (const char* name : {kModelFile, kCheckpointFile, ".locks", "fold-0"}) {
    if (std::filesystem::exists(folder / name, ignored)) return true;
  }
  return false;
}

// The models that `predict` would take or, while there are none, the checkpoint.
std::vector<Path> models_of(const Path& run) {
  const bool is_begun =
      !std::filesystem::exists(run / kModelFile) && std::filesystem::exists(run / kCheckpointFile);
  return is_begun ? std::vector{run / kCheckpointFile} : find_models(run);
}

void print_model(const OrderedJson& json) {
  for (const auto& item : json.items()) {
    if (item.value().is_object()) continue;  // for --json
    const bool is_long = item.value().is_array() && item.value().size() > 4;
    fmt::print("{:<20} {}\n", item.key(),
               is_long ? std::to_string(item.value().size()) : item.value().dump());
  }
}

void inspect_models(const InspectOptions& options) {
  auto all = OrderedJson::array();
  for (const Path& file : models_of(options.path)) {
    all.push_back(describe_model(file));
    if (file != options.path) all.back()["file"] = file.string();
  }
  if (options.json) return print_json(all.size() == 1 ? all[0] : OrderedJson{{"models", all}});
  for (const OrderedJson& model : all) {
    if (&model != &all.front()) fmt::print("\n");
    print_model(model);
  }
}

void print_findings(const Findings& findings) {
  for (const std::string& warning : findings.warnings) fmt::print("warning: {}\n", warning);
  for (const std::string& problem : findings.problems) fmt::print("problem: {}\n", problem);
}

void inspect_image(const InspectOptions& options) {
  const ImageSummary image = summarise_image(options.path);
  const NiftiHeader& header = image.header;
  if (options.json) {
    print_json({{"shape", header.shape},
                {"spacing", header.grid.spacing()},
                {"axes", header.grid.axis_codes()},
                {"affine", header.grid.to_world.rows},
                {"type", header.type_name()},
                {"min", image.min},
                {"max", image.max},
                {"sum", image.sum},
                {"non_finite", image.non_finite},
                {"description", header.description},
                {"warnings", header.warnings}});
    return;
  }
  fmt::print("{}\n{} x {}, {}\nmin {:g}, max {:g}, sum {:.10g}\n", options.path.string(), header.frames,
             header.grid.describe(), header.type_name(), image.min, image.max, image.sum);
  if (!header.description.empty()) fmt::print("description: {}\n", header.description);
  print_findings({.warnings = header.warnings});
}

// An off-by-one range shows at its ends: a first slice with no tumour, or one that already has a lot.
void draw_range_ends(const Path& out, const Case& scan_case, const CaseImages& brain,
                     const SourceLabels& labels, const LabelScheme& scheme, Findings& findings) {
  const Grid& box = brain.channels[0].grid;
  const auto to_counted = match_voxels(box, case_grid(scan_case));
  if (!to_counted) return;  // the check of its ranges has said so
  const Backdrop backdrop = make_backdrop(brain.channels[0]);
  const Mask mask = labels.mask ? realign(*labels.mask, box) : Mask();
  const SliceNotes& notes = *scan_case.slices;

  const auto draw = [&](std::string_view kind, int slice) {
    const int number = slice + notes.base;
    const int z = (slice - to_counted->start[2]) * to_counted->step[2];
    if (z < 0 || z >= box.size[2]) {
      findings.warnings.push_back(fmt::format("{}: case {}, slice {}: is empty, so there is no picture of it",
                                              notes.table.string(), scan_case.id, number));
      return;
    }
    std::vector<Overlay> overlays{{fmt::format("slice {}", number), {}}};
    if (labels.mask) overlays.push_back({"mask", mask.voxels});
    const Path file = out / fmt::format("{}_{}_{:03}.png", scan_case.id, kind, number);
    refuse_other_kind(file, "\x89PNG", "a picture");
    write_file(file, draw_axial_slice(backdrop, scheme, z, overlays, Lettering::kInPixels).bytes);
  };
  for (const bool drawn : {false, true}) {
    for (const SliceRange& range : drawn ? notes.drawn : notes.tumour.value_or(std::vector<SliceRange>())) {
      draw(drawn ? "drawn_first" : "tumour_first", range.first);
      draw(drawn ? "drawn_last" : "tumour_last", range.last);
    }
  }
}

std::vector<std::string> modality_names(const Case& scan_case) {
  std::vector<std::string> names;
  for (const auto& [modality, image] : scan_case.images) names.emplace_back(modality);
  return names;
}

OrderedJson as_json(const Inspection& inspection) {
  OrderedJson cases = OrderedJson::array();
  for (std::size_t i = 0; i < inspection.cases.size(); ++i) {
    const Case& scan_case = inspection.data.cases[i];
    const CaseSummary& summary = inspection.cases[i];
    OrderedJson voxels;
    for (std::size_t r = 0; r < summary.voxels.size(); ++r)
      voxels[inspection.scheme->regions[r].name()] = summary.voxels[r];
    cases.push_back(
        {{"id", scan_case.id},
         {"patient", scan_case.patient},
         {"grade", scan_case.grade == Grade::kUnknown ? OrderedJson() : OrderedJson(name(scan_case.grade))},
         {"modalities", modality_names(scan_case)},
         {"shape", summary.grid ? OrderedJson(summary.grid->size) : OrderedJson()},
         {"spacing", summary.grid ? OrderedJson(summary.grid->spacing()) : OrderedJson()},
         {"voxels", voxels},
         {"choices", scan_case.choices},
         {"steps", summary.steps},
         {"problems", summary.findings.problems}});
  }
  return {{"layout", name(inspection.data.layout)},
          {"labels", inspection.scheme ? OrderedJson(inspection.scheme->text()) : OrderedJson()},
          {"synthetic", inspection.data.synthetic},
          {"cases", cases},
          {"warnings", inspection.findings.warnings},
          {"problems", inspection.findings.problems}};
}

void print_text(const Inspection& inspection) {
  const std::vector<Region> regions = inspection.scheme.value_or(LabelScheme()).regions;
  std::vector<std::string> columns{"case", "grade", "modalities", "size", "mm", "axes"};
  for (const Region& region : regions) columns.push_back(region.name() + " ml");
  Table table(columns);
  for (std::size_t i = 0; i < inspection.cases.size(); ++i) {
    const Case& scan_case = inspection.data.cases[i];
    const CaseSummary& summary = inspection.cases[i];
    std::vector<Cell> cells{
        scan_case.id, name(scan_case.grade), join(modality_names(scan_case), " "), "", "", ""};
    if (const auto& grid = summary.grid) {
      const Vector3 mm = grid->spacing();
      cells[3] = fmt::format("{}x{}x{}", grid->size[0], grid->size[1], grid->size[2]);
      cells[4] = fmt::format("{:.3g}x{:.3g}x{:.3g}", mm[0], mm[1], mm[2]);
      cells[5] = grid->axis_codes();
    }
    for (std::size_t r = 0; r < regions.size(); ++r)
      cells.emplace_back(summary.grid && !summary.voxels.empty()
                             ? summary.voxels[r] * summary.grid->voxel_mm3() / 1000
                             : NAN,
                         1);
    table.add_row(std::move(cells));
  }
  fmt::print("layout: {}{}\n", name(inspection.data.layout), inspection.data.synthetic ? ", synthetic" : "");
  if (inspection.scheme) fmt::print("labels: {}\n", inspection.scheme->text());
  fmt::print("patients: {}\n", describe_patients(inspection.data.cases));
  fmt::print("\n{}\n", table.text());
  for (const auto& [scan_case, summary] : std::views::zip(inspection.data.cases, inspection.cases)) {
    for (const auto* lines : {&scan_case.choices, &summary.steps}) {
      for (const std::string& line : *lines) fmt::print("case {}: {}\n", scan_case.id, line);
    }
  }
  print_findings(inspection.findings);
  fmt::print("cases: {}, warnings: {}, problems: {}\n", inspection.cases.size(),
             inspection.findings.warnings.size(), inspection.findings.problems.size());
}

}  // namespace

int run_inspect(const InspectOptions& options) {
  if (options.path.extension() == ".h5" || is_run(options.path) ||
      built_in_file(resolve_model_name(options.path))) {
    inspect_models(options);
    return 0;
  }
  if (std::error_code ignored;
      !image_stem(options.path).empty() && !std::filesystem::is_directory(options.path, ignored)) {
    inspect_image(options);
    return 0;
  }
  InspectionSettings settings = options;
  settings.series = options.raw.series;
  settings.allow_raw_scans = [&](std::vector<Case>& cases) { allow_raw_scans(cases, options.raw); };
  const Inspection inspection = inspect_dataset(
      settings, [&](const Case& scan_case, const CaseImages& brain, const SourceLabels& labels,
                    const LabelScheme& scheme, Findings& findings) {
        if (!scan_case.slices || options.out.empty()) return;
        findings.attempt([&] { draw_range_ends(options.out, scan_case, brain, labels, scheme, findings); });
      });
  if (options.json) {
    print_json(as_json(inspection));
  } else {
    print_text(inspection);
  }
  if (!options.slices.empty() && options.out.empty())
    inform("Add --out DIR for pictures of each range's end slices.");
  if (inspection.findings.problems.empty()) return 0;
  inform("{}: has problems, which are listed on standard output", options.path.string());
  return 2;
}

}  // namespace gyrus
