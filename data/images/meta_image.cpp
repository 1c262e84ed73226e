#include "data/images/meta_image.h"

#include <nifti1.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

std::string usual_key(std::string key) {
  if (key == "position" || key == "origin") return "offset";
  if (key == "rotation" || key == "orientation") return "transformmatrix";
  if (key == "elementbyteordermsb") return "binarydatabyteordermsb";
  return key;
}

// Reads "Key = value" up to ElementDataFile, which is the last. Returns where the voxels start.
std::size_t read_fields(std::string_view text, HeaderFields& fields) {
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    start = end + 1;
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string key = usual_key(keyword(line.substr(0, equals)));
    fields.values[key] = trim(line.substr(equals + 1));
    if (key == "elementdatafile") return start;
  }
  throw InputError("{}: is not a MetaImage, or is cut short. If it is damaged, copy it again", fields.name);
}

bool is_true(const HeaderFields& fields, const std::string& key) {
  return lower_case(fields.text(key)).starts_with('t') || fields.text(key) == "1";
}

int datatype_of(const HeaderFields& fields) {
  // MetaIO's "long" has four bytes on every machine.
  constexpr std::pair<int, std::string_view> kTypes[] = {
      {DT_INT8, "char"},      {DT_UINT8, "uchar"},      {DT_INT16, "short"},   {DT_UINT16, "ushort"},
      {DT_INT32, "int"},      {DT_UINT32, "uint"},      {DT_INT32, "long"},    {DT_UINT32, "ulong"},
      {DT_INT64, "longlong"}, {DT_UINT64, "ulonglong"}, {DT_FLOAT32, "float"}, {DT_FLOAT64, "double"}};
  const std::string type = keyword(fields.text("elementtype"));
  for (const auto& [code, spelling] : kTypes) {
    if (const std::string full = "met" + std::string(spelling); type == full || type == full + "array")
      return code;
  }
  throw InputError("{}: has no known ElementType. Save it with one integer or float for each voxel",
                   fields.name);
}

// As ITK reads it: in LPS, with a row of the matrix for each axis. AnatomicalOrientation is ignored.
Affine to_world(const HeaderFields& fields, std::size_t axes) {
  std::vector<double> identity(axes * axes);
  for (std::size_t a = 0; a < axes; ++a) identity[a * axes + a] = 1;
  const std::vector<double> directions = fields.numbers("transformmatrix", axes * axes, identity);
  const std::vector<double> origin = fields.numbers("offset", axes, std::vector<double>(axes, 0));
  const bool has_only_size = !fields.has("elementspacing") && fields.has("elementsize");
  const std::vector<double> spacing =
      fields.numbers(has_only_size ? "elementsize" : "elementspacing", axes, std::vector<double>(axes, 1));
  Affine stored;
  for (int r = 0; r < 3; ++r) {
    for (int a = 0; a < 3; ++a) stored.rows[r][a] = directions[a * axes + r] * spacing[a];
    stored.rows[r][3] = origin[r];
  }
  return Affine::scaling({-1, -1, 1}) * stored;
}

}  // namespace

TextHeader read_meta_image_header(const Path& path) {
  HeaderFields fields{.name = path.string()};
  TextHeader header{.voxel_file = path};
  header.start = static_cast<std::int64_t>(read_fields(read_header_text(path), fields));
  const std::size_t axes = fields.integer("ndims", 3, 4);
  set_type(header, datatype_of(fields));

  std::vector<double> lengths = fields.numbers("dimsize", axes);
  if (const double channels = fields.numbers("elementnumberofchannels", 1, std::vector{1.0})[0];
      channels != 1) {
    if (axes == 4) throw InputError("{}: has both channels and a fourth axis. Save it in 3D", fields.name);
    lengths.insert(lengths.begin(), channels);
    header.frame_axis = 0;
  }
  set_shape(header, lengths, fields.name);
  header.image.grid.to_world = to_world(fields, axes);
  check_grid(header.image.grid, fields.name);
  if (!fields.has("elementspacing") && !fields.has("elementsize"))
    header.image.warnings.push_back(fields.name + ": has no ElementSpacing; its voxels are taken to be 1 mm");

  if (fields.has("binarydata") && !is_true(fields, "binarydata"))
    throw InputError("{}: has its voxels as text. Save it as binary data", fields.name);
  header.image.swapped =
      is_true(fields, "binarydatabyteordermsb") != (std::endian::native == std::endian::big);
  header.is_compressed = is_true(fields, "compresseddata");
  if (const std::string file = fields.text("elementdatafile"); lower_case(file) != "local")
    set_voxel_file(header, path, file);
  if (const std::int64_t start = fields.integer("headersize", header.is_compressed ? 0 : -1, 1 << 30, 0);
      start != 0)
    header.start = start;
  return header;
}

}  // namespace gyrus
