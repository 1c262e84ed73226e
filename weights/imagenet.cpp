#include "weights/imagenet.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "weights/hdf5_reader.h"
#include "weights/model_file.h"
#include "weights/resnet_layouts.h"
#include "weights/safetensors.h"

namespace gyrus {
namespace {

constexpr std::array<std::string_view, 3> kVariantNames{"keras-old", "keras-new", "torch"};
constexpr InputConvention kKerasInput{{2, 1, 0}, {103.939F, 116.779F, 123.68F}, {1, 1, 1}};
constexpr InputConvention kTorchInput{
    {0, 1, 2}, {255 * 0.485F, 255 * 0.456F, 255 * 0.406F}, {255 * 0.229F, 255 * 0.224F, 255 * 0.225F}};
constexpr int kMaxWidth = 1024;

// Empty unless this is the description of an import.
std::optional<ResNetConfig> imported_config(const std::string& description) {
  try {
    const auto json = nlohmann::json::parse(description);
    const auto variant = std::ranges::find(kVariantNames, json.at("variant").get<std::string>());
    const auto width = json.at("width").get<double>();
    if (json.at("kind") != "imagenet" || variant == kVariantNames.end() || width < 1 || width > kMaxWidth)
      return std::nullopt;
    return ResNetConfig{.variant = static_cast<ResNetVariant>(variant - kVariantNames.begin()),
                        .width = static_cast<int>(width)};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

ImageNetWeights read_import(const Path& path, ModelFile&& file) {
  const std::optional<ResNetConfig> config = imported_config(file.description);
  if (!config) {
    throw InputError("{}: is a trained Gyrus model, not ImageNet weights; to fine-tune it, use --from",
                     path.string());
  }
  StoredArrays arrays;
  for (auto& [name, array] : file.arrays) {
    const auto [n, h, w, c, depth] = array.shape;
    arrays[name] = {{n, h, w, c}, std::move(array.values)};
  }
  return convert_resnet(path, gyrus_layout(config->variant), arrays, config->width);
}

bool is_import(const Path& path) {
  try {
    return imported_config(read_model_file(path).description).has_value();
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

ImageNetWeights read_imagenet_weights(const Path& path, int width) {
  const auto foreign = [&](std::string_view fact) {
    return InputError(
        "{}: {}; give ResNet-50 weights as Keras HDF5 or as safetensors, such as those that "
        "the fetch-imagenet script gets",
        path.string(), fact);
  };
  if (read_signature(path) == kHdf5Signature) {
    Hdf5Contents contents = read_hdf5(path);
    if (is_model_file(contents)) return read_import(path, to_model_file(path, std::move(contents)));
    return convert_resnet(path, keras_layout(contents), contents.arrays, width);
  }
  const std::string bytes = read_file(path, kMaxWeightBytes);
  if (bytes.starts_with("PK\3\4")) throw foreign("is a zip archive, as .keras, .pth and .bin files are");
  if (!is_safetensors(bytes)) throw foreign("is neither HDF5 nor safetensors");
  const StoredArrays arrays = parse_safetensors(path.string(), bytes);
  return convert_resnet(path, torch_layout(arrays), arrays, width);
}

void write_imagenet_weights(const Path& path, const ImageNetWeights& weights) {
  std::error_code unreachable;  // writing will say why
  if (std::filesystem::exists(path, unreachable) && !is_import(path))
    throw InputError("{}: exists and is not an earlier import; choose another name", path.string());
  const nlohmann::json description{
      {"kind", "imagenet"}, {"variant", name_of(weights.config.variant)}, {"width", weights.config.width}};
  write_model_file(path, {description.dump(), weights.arrays});
}

std::string_view name_of(ResNetVariant variant) { return kVariantNames[static_cast<int>(variant)]; }

InputConvention input_convention(ResNetVariant variant) {
  return variant == ResNetVariant::kTorch ? kTorchInput : kKerasInput;
}

float z_score_scale(ResNetVariant variant) {
  // The torch convention's deviations are those of ImageNet's pixels.
  const auto total = [](const std::array<float, 3>& values) { return values[0] + values[1] + values[2]; };
  return total(kTorchInput.deviation) / total(input_convention(variant).deviation);
}

}  // namespace gyrus
