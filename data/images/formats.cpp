#include "data/images/formats.h"

#include <optional>

#include "data/images/meta_image.h"
#include "data/images/nifti.h"
#include "data/images/nrrd.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

// Nothing for NIfTI, which is also what a file with an unknown ending is taken for.
std::optional<TextHeader> read_text_header(const Path& path) {
  const std::string ending = lower_case(path.extension().string());
  if (ending == ".nrrd" || ending == ".nhdr") return read_nrrd_header(path);
  if (ending == ".mha" || ending == ".mhd") return read_meta_image_header(path);
  return std::nullopt;
}

}  // namespace

std::string image_stem(const Path& path) {
  const std::string file = path.filename().string(), lower = lower_case(file);
  for (const std::string_view ending : {".seg.nrrd", ".seg.nhdr", ".nrrd", ".nhdr", ".mha", ".mhd"}) {
    if (lower.ends_with(ending)) return file.substr(0, file.size() - ending.size());
  }
  return nifti_stem(path);
}

bool is_slicer_segmentation(const Path& path) {
  const std::string file = lower_case(path.filename().string());
  return file.ends_with(".seg.nrrd") || file.ends_with(".seg.nhdr");
}

NiftiHeader read_stored_header(const Path& path) {
  const std::optional<TextHeader> header = read_text_header(path);
  return header ? header->image : read_nifti_header(path);
}

std::vector<Path> files_of_image(const Path& path) {
  if (const std::optional<TextHeader> header = read_text_header(path))
    return header->voxel_file == path ? std::vector{path} : std::vector{path, header->voxel_file};
  return read_nifti_header(path).separate_voxels ? std::vector{path, find_voxel_file(path)}
                                                 : std::vector{path};
}

std::shared_ptr<const Image> read_image(const Path& path) {
  const std::optional<TextHeader> header = read_text_header(path);
  if (!header) return std::make_shared<NiftiImage>(path);
  std::shared_ptr<const Image> image = read_voxels(*header);
  return header->segments.empty() ? image : label_segments(*image, header->segments);
}

ImageHeader read_image_header(const Path& path) { return read_stored_header(path); }

}  // namespace gyrus
