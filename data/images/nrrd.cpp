#include "data/images/nrrd.h"

#include <nifti1.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr int kMostSegments = 255;
constexpr std::int64_t kMostSkipped = 1 << 30;

// Reads "field: value" and "key:=value" up to the first empty line. Returns where the voxels start.
std::size_t read_fields(std::string_view text, HeaderFields& fields) {
  if (!text.starts_with("NRRD000"))
    throw InputError("{}: is not a NRRD image. If it is damaged, copy it again", fields.name);
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = trim(text.substr(start, end - start));
    start = end + 1;
    if (line.empty()) return start;
    const std::size_t colon = line.find(':');
    if (line[0] == '#' || colon == std::string_view::npos) continue;
    const bool is_own_key = line.substr(colon).starts_with(":=");
    const std::string key = keyword(line.substr(0, colon));
    if (!is_own_key || key.starts_with("segment"))
      fields.values[key] = trim(line.substr(colon + (is_own_key ? 2 : 1)));
  }
  if (!fields.has("datafile"))
    throw InputError("{}: is cut short: it ends inside its header. Copy or download it again", fields.name);
  return text.size();
}

int datatype_of(const HeaderFields& fields) {
  constexpr std::pair<int, std::string_view> kTypes[] = {
      {DT_INT8, " signedchar int8 int8t "},
      {DT_UINT8, " uchar unsignedchar uint8 uint8t "},
      {DT_INT16, " short shortint signedshort signedshortint int16 int16t "},
      {DT_UINT16, " ushort unsignedshort unsignedshortint uint16 uint16t "},
      {DT_INT32, " int signedint int32 int32t "},
      {DT_UINT32, " uint unsignedint uint32 uint32t "},
      {DT_INT64, " longlong longlongint signedlonglong signedlonglongint int64 int64t "},
      {DT_UINT64, " ulonglong unsignedlonglong unsignedlonglongint uint64 uint64t "},
      {DT_FLOAT32, " float "},
      {DT_FLOAT64, " double "}};
  const std::string kinds = lower_case(fields.text("kinds"));
  const bool is_one_number = !kinds.contains("color") && !kinds.contains("complex");
  for (const auto& [code, spellings] : kTypes) {
    if (is_one_number && spellings.contains(" " + keyword(fields.text("type")) + " ")) return code;
  }
  throw InputError("{}: has colours, or no known type. Save it with one integer or float for each voxel",
                   fields.name);
}

// The axis that is a list of volumes, or 3 if there is none.
int find_frame_axis(const HeaderFields& fields, int axes) {
  if (axes < 4) return 3;
  const std::string directions = lower_case(fields.text("spacedirections"));
  if (const std::size_t none = directions.find("none"); none != std::string::npos)
    return std::min<int>(std::ranges::count(directions.substr(0, none), '('), 3);
  const std::vector<std::string> kinds = split(lower_case(fields.text("kinds")), " \t");
  for (int a = 0; a < std::min<int>(kinds.size(), 3); ++a) {
    if (kinds[a] != "domain" && kinds[a] != "space") return a;
  }
  return 3;
}

// The signs that turn the file's coordinates into RAS.
Vector3 signs_of_space(const HeaderFields& fields, std::vector<std::string>& warnings) {
  const std::string space = keyword(fields.text("space"));
  if (space == "ras" || space == "rightanteriorsuperior") return {1, 1, 1};
  if (space == "las" || space == "leftanteriorsuperior") return {-1, 1, 1};
  if (space != "lps" && space != "leftposteriorsuperior")
    warnings.push_back(fields.name + ": does not say where left and right are; its space is taken to be LPS");
  return {-1, -1, 1};
}

double unit_in_mm(const HeaderFields& fields) {
  const std::vector<std::string> units = split(lower_case(fields.text("spaceunits")), "\" \t");
  if (units.empty()) return 1;
  for (const auto& [unit, mm] :
       {std::pair("mm", 1.0), {"cm", 10.0}, {"m", 1000.0}, {"um", 0.001}, {"microns", 0.001}}) {
    if (std::ranges::count(units, unit) == std::ssize(units)) return mm;
  }
  throw InputError("{}: has space units that are not all mm, cm, m or um. Save it in mm", fields.name);
}

void place_grid(HeaderFields fields, int axes, TextHeader& header) {
  Affine stored;
  if (fields.has("spacedirections")) {
    std::string& text = fields.values["spacedirections"];
    text = lower_case(text);
    if (const std::size_t none = text.find("none"); none != std::string::npos) text.erase(none, 4);
    const std::vector<double> steps = fields.numbers("spacedirections", 9);  // (axis, coordinate)
    for (int i = 0; i < 9; ++i) stored.rows[i % 3][i / 3] = steps[i];
  } else {
    if (!fields.has("spacings"))
      throw InputError("{}: does not give the size of its voxels. Save it with space directions",
                       fields.name);
    std::vector<double> steps = fields.numbers("spacings", axes);
    if (axes == 4) steps.erase(steps.begin() + header.frame_axis);
    stored = Affine::scaling({steps[0], steps[1], steps[2]});
  }
  const std::vector<double> origin = fields.numbers("spaceorigin", 3, {{0, 0, 0}});
  for (int r = 0; r < 3; ++r) stored.rows[r][3] = origin[r];
  Vector3 scale = signs_of_space(fields, header.image.warnings);
  for (double& factor : scale) factor *= unit_in_mm(fields);
  header.image.grid.to_world = Affine::scaling(scale) * stored;
  check_grid(header.image.grid, fields.name);
}

void find_voxels(const HeaderFields& fields, const Path& path, TextHeader& header) {
  const std::string encoding = keyword(fields.text("encoding")), endian = keyword(fields.text("endian"));
  header.is_compressed = encoding == "gzip" || encoding == "gz";
  if (!header.is_compressed && encoding != "raw")
    throw InputError("{}: its encoding is neither raw nor gzip. Save it with one of those", fields.name);
  if (header.image.voxel_bytes > 1 && endian != "little" && endian != "big")
    throw InputError("{}: is corrupt: its header does not give its byte order", fields.name);
  header.image.swapped = (endian == "big") != (std::endian::native == std::endian::big);

  if (fields.has("datafile")) set_voxel_file(header, path, fields.text("datafile"));
  if (const std::int64_t lines = fields.integer("lineskip", 0, kMostSkipped, 0); lines > 0) {
    const std::string text = read_header_text(header.voxel_file);
    for (std::int64_t i = 0; i < lines; ++i) {
      const std::size_t end = text.find('\n', header.start);
      if (end == std::string::npos) throw InputError("{}: has fewer lines than it skips", fields.name);
      header.start = static_cast<std::int64_t>(end) + 1;
    }
  }
  const std::int64_t skipped = fields.integer("byteskip", header.is_compressed ? 0 : -1, kMostSkipped, 0);
  (header.is_compressed ? header.unpacked_start : header.start) += skipped;
  if (skipped < 0) header.start = -1;
}

// Before Slicer 4.11 each segment had a layer of its own, with the value 1.
void read_segments(const HeaderFields& fields, TextHeader& header) {
  std::vector<std::string> names;
  for (int i = 0; i < kMostSegments; ++i) {
    const std::string key = fmt::format("segment{}", i);
    if (!fields.has(key + "id") && !fields.has(key + "name") && !fields.has(key + "labelvalue")) break;
    const int last = header.image.frames - 1;
    const bool is_old = !fields.has(key + "labelvalue");
    header.segments.push_back(
        {.layer = static_cast<int>(fields.integer(key + "layer", 0, last, is_old ? std::min(i, last) : 0)),
         .stored = static_cast<int>(fields.integer(key + "labelvalue", 0, 1 << 16, 1))});
    const std::string name = fields.text(key + "name");
    names.push_back(fmt::format("{} is '{}'", i + 1, name.substr(0, utf8_length(name))));
  }
  // One layer is a label map already.
  if (header.image.frames == 1 || header.image.frames > kMostSegments) header.segments.clear();
  if (assign_labels(header.segments)) {
    header.image.warnings.push_back(
        fields.name +
        ": its segments share values, so they are numbered in their order: " + join(names, ", "));
  }
}

}  // namespace

TextHeader read_nrrd_header(const Path& path) {
  HeaderFields fields{.name = path.string()};
  TextHeader header{.voxel_file = path};
  header.start = static_cast<std::int64_t>(read_fields(read_header_text(path), fields));
  const int axes = static_cast<int>(fields.integer("dimension", 3, 4));
  set_type(header, datatype_of(fields));
  header.frame_axis = find_frame_axis(fields, axes);
  set_shape(header, fields.numbers("sizes", axes), fields.name);
  place_grid(fields, axes, header);
  find_voxels(fields, path, header);
  read_segments(fields, header);
  return header;
}

}  // namespace gyrus
