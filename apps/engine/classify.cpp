#include "apps/engine/classify.h"

#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/finite.h"
#include "diagnostics/step_check.h"
#include "weights/classification.h"

namespace gyrus {
namespace {

constexpr int kShownClasses = 5;
constexpr std::int64_t kMaxPixels = 100'000'000;
constexpr std::uintmax_t kMaxPictureBytes = 512 << 20;

Photo read_photo(const Path& path) {
  const std::string file = read_file(path, kMaxPictureBytes);
  const auto* const bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto length = static_cast<int>(file.size());
  int width = 0, height = 0, channels = 0;
  const bool is_picture = stbi_info_from_memory(bytes, length, &width, &height, &channels) != 0;
  if (is_picture && std::abs(std::int64_t{width} * height) > kMaxPixels) {
    throw InputError("{}: has {} x {} pixels, and the limit is {}; scale it down", path.string(), width,
                     height, kMaxPixels);
  }
  const std::unique_ptr<stbi_uc, void (*)(void*)> rgb(
      is_picture ? stbi_load_from_memory(bytes, length, &width, &height, &channels, 3) : nullptr,
      stbi_image_free);
  if (!rgb || width < 1 || height < 1)
    throw InputError("{}: is damaged or not a picture; give a PNG, JPEG, BMP or PPM file", path.string());
  return {height, width, {rgb.get(), rgb.get() + std::int64_t{3} * width * height}};
}

// Hugging Face keeps the names in a config.json beside the weights. Without it there are only numbers.
nlohmann::json class_names(const Path& weights) {
  std::ifstream file(weights.parent_path() / "config.json");
  auto config = nlohmann::json::parse(file, nullptr, false);
  return config.contains("id2label") ? config["id2label"] : nullptr;
}

nlohmann::json likeliest(const std::vector<float>& logits, const nlohmann::json& names) {
  std::vector<int> classes(logits.size());
  std::ranges::iota(classes, 0);
  std::ranges::stable_sort(classes, std::greater(), [&](int index) { return logits[index]; });
  const auto odds = [&](int index) { return std::exp(double{logits[index]} - logits[classes[0]]); };
  double total = 0;
  for (const int index : classes) total += odds(index);

  auto top = nlohmann::json::array();
  for (const int index : std::span(classes).first(kShownClasses)) {
    top.push_back({{"class", index}, {"probability", odds(index) / total}});
    const auto name = names.find(std::to_string(index));
    if (name != names.end() && name->is_string()) top.back()["name"] = *name;
  }
  return top;
}

}  // namespace

int run_classify(const ClassifyOptions& options) {
  const Photo photo = read_photo(options.image);
  const ImageNetWeights weights = read_imagenet_weights(options.weights);
  if (!weights.has_top()) {
    throw InputError(
        "{}: was saved without its top, fc1000, so it serves for training but cannot classify; "
        "give weights that include the top",
        options.weights.string());
  }
  const Compute compute = open_compute(options.device);
  require_step_matches_cpu("resnet50", compute);
  const std::vector<float> logits = imagenet_logits(weights, photo, compute);
  if (!all_finite(logits))
    throw InputError("{}: gives logits that are not finite; download it again", options.weights.string());

  const nlohmann::json top = likeliest(logits, class_names(options.weights));
  if (options.json) {
    const nlohmann::json result{
        {"variant", name_of(weights.config.variant)}, {"top", top}, {"logits", logits}};
    fmt::print("{}\n", result.dump());
    return 0;
  }
  for (const nlohmann::json& entry : top) {
    fmt::print("{:5.1f}%  class {:3}  {}\n", 100 * entry["probability"].get<double>(),
               entry["class"].get<int>(), entry.value("name", ""));
  }
  return 0;
}

}  // namespace gyrus
