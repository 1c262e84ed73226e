#include "tests/weights/foreign_files.h"

#include <fmt/ranges.h>

#include "base/random.h"
#include "weights/hdf5_handle.h"

namespace gyrus::testing {
namespace {

using hdf5::checked;
using hdf5::Handle;

bool is_torch(Layout layout) { return layout == Layout::kTimm || layout == Layout::kHuggingFace; }

// One layer's name in each layout, in the order of Layout.
using Names = std::array<std::string, 6>;

std::vector<Names> layer_names() {
  std::vector<Names> layers{
      {"conv1", "conv1_conv", "conv1_conv", "conv2d", "conv1", "resnet.embedder.embedder.convolution"},
      {"bn_conv1", "conv1_bn", "conv1_bn", "batch_normalization", "bn1",
       "resnet.embedder.embedder.normalization"}};
  struct Branch {
    std::string old_name, new_name, timm_conv, timm_norm, hugging_face;
  };
  const Branch branches[] = {{"2a", "1", "conv1", "bn1", "layer.0"},
                             {"2b", "2", "conv2", "bn2", "layer.1"},
                             {"1", "0", "downsample.0", "downsample.1", "shortcut"},
                             {"2c", "3", "conv3", "bn3", "layer.2"}};
  for (const std::string label :
       {"2a", "2b", "2c", "3a", "3b", "3c", "3d", "4a", "4b", "4c", "4d", "4e", "4f", "5a", "5b", "5c"}) {
    const int stage = label[0] - '2', block = label[1] - 'a';
    for (const Branch& branch : branches) {
      if (branch.old_name == "1" && block > 0) continue;
      const std::size_t count = layers.size() / 2;
      const std::string old_name = fmt::format("{}_branch{}", label, branch.old_name),
                        keras = fmt::format("conv{}_block{}_{}_", stage + 2, block + 1, branch.new_name),
                        timm = fmt::format("layer{}.{}.", stage + 1, block),
                        face = fmt::format("resnet.encoder.stages.{}.layers.{}.{}.", stage, block,
                                           branch.hugging_face);
      layers.push_back({"res" + old_name, keras + "conv", keras + "conv", fmt::format("conv2d_{}", count),
                        timm + branch.timm_conv, face + "convolution"});
      layers.push_back({"bn" + old_name, keras + "bn", keras + "bn",
                        fmt::format("batch_normalization_{}", count), timm + branch.timm_norm,
                        face + "normalization"});
    }
  }
  layers.push_back({"fc1000", "probs", "predictions", "dense", "fc", "classifier.1"});
  return layers;
}

StoredArray stored_weights(const Array& array, bool torch, bool is_top) {
  const auto [outs, rows, columns, ins, depth] = array.shape;
  StoredArray stored{{rows, columns, ins, outs}, array.values};
  if (torch) stored.axes = {outs, ins, rows, columns};
  if (is_top) stored.axes = {torch ? outs : ins, torch ? ins : outs};
  for (int i = 0; i < array.shape.size(); ++i) {
    const int in = i % ins, x = i / ins % columns, y = i / ins / columns % rows,
              out = i / ins / columns / rows;
    stored.values[torch ? ((out * ins + in) * rows + y) * columns + x
                        : ((y * columns + x) * ins + in) * outs + out] = array.values[i];
  }
  return stored;
}

void write_names(hid_t group, const std::vector<std::string>& names, bool fixed_length) {
  constexpr std::size_t kWidth = 48;
  std::string padded;
  std::vector<const char*> pointers;
  for (const std::string& name : names) {
    padded += name + std::string(kWidth - name.size(), '\0');
    pointers.push_back(name.c_str());
  }
  const hsize_t count = names.size();
  const Handle type(H5Tcopy(H5T_C_S1)), space(H5Screate_simple(1, &count, nullptr));
  checked(H5Tset_size(type, fixed_length ? kWidth : H5T_VARIABLE));
  const Handle attribute(H5Acreate2(group, "weight_names", type, space, H5P_DEFAULT, H5P_DEFAULT));
  checked(H5Awrite(attribute, type, fixed_length ? static_cast<void*>(padded.data()) : pointers.data()));
}

void save_safetensors(const Path& path, const StoredArrays& arrays) {
  std::string header = R"({"__metadata__":{"format":"pt"},"bn1.num_batches_tracked":)"
                       R"({"dtype":"I64","shape":[],"data_offsets":[0,8]})";
  std::string data(8, '\0');
  for (const auto& [name, array] : arrays) {
    const std::size_t first = data.size();
    data.append(reinterpret_cast<const char*>(array.values.data()), array.values.size() * sizeof(float));
    header += fmt::format(R"(,"{}":{{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})", name,
                          fmt::join(array.axes, ","), first, data.size());
  }
  write_file(path, safetensors_bytes(header + "}", data));
}

}  // namespace

ImageNetWeights random_weights(Layout layout, bool with_top) {
  const ResNetVariant keras =
      layout == Layout::kOldNames ? ResNetVariant::kKerasOld : ResNetVariant::kKerasNew;
  ImageNetWeights weights{{.variant = is_torch(layout) ? ResNetVariant::kTorch : keras, .width = kNarrow}};
  ParameterList list;
  const ResNetClassifier network(list, weights.config, kImageNetClasses);
  weights.arrays = list.initial_values(0);
  Random random(1);
  for (auto& [name, array] : weights.arrays) {
    for (float& value : array.values) value += random.uniform(-0.1F, 0.1F);
  }
  std::erase_if(weights.arrays,
                [&](const auto& entry) { return !with_top && entry.first.starts_with("fc"); });
  return weights;
}

ForeignFile::ForeignFile(Layout file_layout, const ImageNetWeights& weights) : layout(file_layout) {
  struct Slot {
    std::string ours, old_name, keras, torch;
    int index;
  };
  const Slot slots[] = {{"weights", "W", "kernel", "weight", 0},
                        {"bias", "b", "bias", "bias", 1},
                        {"gamma", "gamma", "gamma", "weight", 0},
                        {"beta", "beta", "beta", "bias", 1},
                        {"mean", "running_mean", "moving_mean", "running_mean", 2},
                        {"variance", "running_std", "moving_variance", "running_var", 3}};
  for (const Names& names : layer_names()) {
    const std::string& layer = names[static_cast<int>(layout)];
    for (const Slot& slot : slots) {
      const auto found = weights.arrays.find(fmt::format("{}/{}", names[0], slot.ours));
      if (found == weights.arrays.end()) continue;
      std::string path = is_torch(layout) ? fmt::format("{}.{}", layer, slot.torch)
                                          : fmt::format("layers/{}/vars/{}", layer, slot.index);
      if (layout < Layout::kKeras3) {
        const std::string group = (layout == Layout::kWholeModel ? "model_weights/" : "") + layer;
        weight_names[group].push_back(layout == Layout::kOldNames
                                          ? fmt::format("{}_{}:0", layer, slot.old_name)
                                          : fmt::format("{}/{}:0", layer, slot.keras));
        path = fmt::format("{}/{}", group, weight_names[group].back());
      }
      const Array& array = found->second;
      arrays[path] = slot.ours == "weights" ? stored_weights(array, is_torch(layout), names[0] == "fc1000")
                                            : StoredArray{{array.shape.c}, array.values};
    }
  }
  if (layout == Layout::kWholeModel)
    arrays["optimizer_weights/Adam/conv1_conv/kernel/m:0"] = {{1, 1, 1, 1}, {0}};
}

void ForeignFile::save(const Path& path) const {
  if (is_torch(layout)) return save_safetensors(path, arrays);
  const Handle file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT));
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  checked(H5Pset_create_intermediate_group(links, 1));
  for (const auto& [name, array] : arrays) {
    const std::vector<hsize_t> axes(array.axes.begin(), array.axes.end());
    const Handle space(H5Screate_simple(std::ssize(axes), axes.data(), nullptr));
    const Handle dataset(
        H5Dcreate2(file, name.c_str(), H5T_IEEE_F32LE, space, links, H5P_DEFAULT, H5P_DEFAULT));
    checked(H5Dwrite(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, array.values.data()));
  }
  for (const auto& [group, names] : weight_names)
    write_names(Handle(H5Gopen2(file, group.c_str(), H5P_DEFAULT)), names, layout == Layout::kOldNames);
}

std::string safetensors_bytes(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

}  // namespace gyrus::testing
