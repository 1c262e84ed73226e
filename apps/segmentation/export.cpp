#include "apps/segmentation/export.h"

#include "data/tables/text.h"
#include "eval/prediction/find_models.h"
#include "eval/prediction/onnx_metadata.h"
#include "models/onnx/translation.h"

namespace gyrus {
namespace {

Path only_model(const Path& run_or_file) {
  const std::vector<Path> files = find_models(run_or_file);
  if (files.size() == 1) return files[0];
  std::vector<std::string> folders;
  folders.reserve(files.size());
  for (const Path& file : files) folders.push_back(file.parent_path());
  throw InputError("{}: holds {} models, and an ONNX file holds one. Export each by itself: {}",
                   run_or_file.string(), files.size(), join_few(folders));
}

// Such as "images (batch, 20, height, width)".
std::string describe(const onnx::Port& port) {
  std::vector<std::string> axes;
  axes.reserve(port.shape.size());
  for (const auto& axis : port.shape)
    axes.push_back(std::visit([](const auto& size) { return fmt::format("{}", size); }, axis));
  return fmt::format("{} ({})", port.name, join(axes, ", "));
}

}  // namespace

int run_export(const ExportOptions& options) {
  const Path file = only_model(options.model);
  const Model model = read_model(file);
  const Network network(model.spec);
  onnx::Model translated;
  try {
    translated = onnx::translate(network, model.arrays);
  } catch (const InputError& error) {
    throw InputError("{}: cannot be exported: {}", file.string(), error.what());
  }
  write_onnx_file(options.out, translated, onnx_metadata(network));
  fmt::print("{}: {}, {} -> {}\n", options.out.string(), translated.name, describe(translated.input),
             describe(translated.outputs[0]));
  return 0;
}

}  // namespace gyrus
