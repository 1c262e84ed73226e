#include "tests/support/dicom_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <map>
#include <span>

namespace gyrus::testing {
namespace {

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Elements in little-endian order, sorted by tag.
struct DataSet {
  bool has_types = true;
  std::map<std::uint32_t, std::string> elements;

  void add(std::uint32_t tag, const std::string& type, std::string value) {
    if (value.empty()) return;
    if (value.size() % 2 == 1) value += type == "UI" ? '\0' : ' ';
    const bool is_long = type == "OW" || type == "OB" || type == "SQ";
    const std::string length = bytes_of<std::uint32_t>(value.size());
    elements[tag] = bytes_of<std::uint16_t>(tag >> 16) + bytes_of<std::uint16_t>(tag) +
                    (!has_types ? length
                     : is_long  ? type + std::string(2, '\0') + length
                                : type + length.substr(0, 2)) +
                    value;
  }
  // As scanners do, with marks for the ends in the place of lengths.
  void add_sequence(std::uint32_t tag, std::span<const DataSet> items) {
    const auto mark = [](std::uint16_t kind, std::uint32_t length) {
      return bytes_of<std::uint16_t>(0xFFFE) + bytes_of(kind) + bytes_of(length);
    };
    std::string value;
    for (const DataSet& item : items) value += mark(0xE000, ~0U) + item.bytes() + mark(0xE00D, 0);
    add(tag, "SQ", value + mark(0xE0DD, 0));
    elements[tag].replace(has_types ? 8 : 4, 4, 4, '\xFF');
  }
  std::string bytes() const {
    std::string all;
    for (const auto& entry : elements) all += entry.second;
    return all;
  }
};

// A column of the affine, in DICOM's LPS.
Vector3 column(const Grid& grid, int c) {
  return {-grid.to_world.rows[0][c], -grid.to_world.rows[1][c], grid.to_world.rows[2][c]};
}

double spacing(const Grid& grid, int axis) {
  const auto [x, y, z] = column(grid, axis);
  return std::hypot(x, y, z);
}

std::string text_of(const Vector3& vector, double divisor = 1) {
  return fmt::format("{:.6f}\\{:.6f}\\{:.6f}", vector[0] / divisor, vector[1] / divisor, vector[2] / divisor);
}

std::string time_of(double ms) { return ms == 0 ? "" : fmt::format("{:g}", ms); }

// The enhanced format keeps each of these in a sequence of its own.
void add_geometry(DataSet& to, const Grid& grid, int z, bool is_enhanced) {
  Vector3 first = column(grid, 3);
  for (int r = 0; r < 3; ++r) first[r] += z * column(grid, 2)[r];
  DataSet position{to.has_types}, orientation{to.has_types}, measures{to.has_types};
  position.add(0x00200032, "DS", text_of(first));
  orientation.add(
      0x00200037, "DS",
      text_of(column(grid, 0), spacing(grid, 0)) + "\\" + text_of(column(grid, 1), spacing(grid, 1)));
  measures.add(0x00180050, "DS", fmt::format("{:.6f}", spacing(grid, 2)));
  measures.add(0x00280030, "DS", fmt::format("{:.6f}\\{:.6f}", spacing(grid, 1), spacing(grid, 0)));
  for (const auto& [tag, part] : {std::pair(0x00209113, &position), std::pair(0x00209116, &orientation),
                                  std::pair(0x00289110, &measures)}) {
    if (is_enhanced) to.add_sequence(tag, {part, 1});
    if (!is_enhanced) to.elements.merge(part->elements);
  }
}

DataSet common_tags(const DicomSeries& series, const Grid& grid) {
  DataSet tags{series.has_types};
  tags.add(0x00080008, "CS", series.image_type);
  tags.add(0x00080020, "DA", series.date);
  tags.add(0x00080030, "TM", "120000");
  tags.add(0x00080060, "CS", series.modality);
  tags.add(0x0008103E, "LO", series.description);
  DataSet reference{series.has_types};  // whose series number a reader must not take for the file's
  reference.add(0x00200011, "IS", "999");
  tags.add_sequence(0x00081140, {&reference, 1});
  tags.add(0x00100010, "PN", series.patient_name);
  tags.add(0x00100020, "LO", series.patient_id);
  tags.add(0x00100030, "DA", series.birth_date);
  tags.add(0x00180010, "LO", series.agent);
  tags.add(0x00180020, "CS", series.scanning_sequence);
  tags.add(0x00180080, "DS", time_of(series.repetition_ms));
  tags.add(0x00180081, "DS", time_of(series.echo_ms));
  tags.add(0x00180082, "DS", time_of(series.inversion_ms));
  tags.add(0x0020000D, "UI", fmt::format("2.25.{}", series.study));
  tags.add(0x0020000E, "UI", fmt::format("2.25.{}.{}", series.study, series.number));
  tags.add(0x00200011, "IS", std::to_string(series.number));
  tags.add(0x00280004, "CS", "MONOCHROME2");
  // Samples per pixel, rows, columns, bits allocated, bits stored, high bit, and whether it has a sign.
  for (const auto& [tag, value] : std::map<std::uint32_t, int>{{0x00280002, 1},
                                                               {0x00280010, grid.size[1]},
                                                               {0x00280011, grid.size[0]},
                                                               {0x00280100, 16},
                                                               {0x00280101, 16},
                                                               {0x00280102, 15},
                                                               {0x00280103, 1}})
    tags.add(tag, "US", bytes_of<std::uint16_t>(value));
  return tags;
}

std::string preamble(const std::string& kind, const std::string& uid, bool has_types) {
  DataSet meta;
  meta.add(0x00020001, "OB", std::string("\0\1", 2));
  meta.add(0x00020002, "UI", kind);
  meta.add(0x00020003, "UI", uid);
  meta.add(0x00020010, "UI", has_types ? "1.2.840.10008.1.2.1" : "1.2.840.10008.1.2");
  meta.add(0x00020000, "UL", bytes_of<std::uint32_t>(meta.bytes().size()));
  return std::string(128, '\0') + "DICM" + meta.bytes();
}

}  // namespace

DicomSeries usual_series(const std::string& modality) {
  if (modality == "flair") {
    return {.number = 1,
            .description = "Ax T2 FLAIR",
            .repetition_ms = 9000,
            .echo_ms = 120,
            .inversion_ms = 2500,
            .scanning_sequence = "SE\\IR"};
  }
  if (modality == "t1") return {.number = 2, .description = "Ax T1", .repetition_ms = 500, .echo_ms = 10};
  if (modality == "t1ce")
    return {.number = 3, .description = "Ax T1 +C", .repetition_ms = 500, .echo_ms = 10, .agent = "Gadovist"};
  return {.number = 4, .description = "Ax T2", .repetition_ms = 4000, .echo_ms = 100};
}

std::vector<Path> write_dicom(const Path& folder, const Volume<float>& volume, const DicomSeries& series) {
  std::filesystem::create_directories(folder);
  const Grid& grid = volume.grid;
  const int frames = series.is_one_file ? grid.size[2] : 1;
  const std::string kind = std::string("1.2.840.10008.5.1.4.1.1.") + (series.modality == "CT" ? "2"
                                                                      : series.is_one_file    ? "4.1"
                                                                                              : "4");
  std::vector<Path> files;
  for (int z = 0; z < grid.size[2]; z += frames) {
    DataSet tags = common_tags(series, grid);
    const std::string uid = fmt::format("2.25.{}.{}.{}", series.study, series.number, z + 1);
    tags.add(0x00080016, "UI", kind);
    tags.add(0x00080018, "UI", uid);
    tags.add(0x00200013, "IS", std::to_string(z + 1));
    if (series.is_one_file) {
      std::vector<DataSet> each(frames, DataSet{series.has_types});
      for (int frame = 0; frame < frames; ++frame) add_geometry(each[frame], grid, frame, true);
      tags.add(0x00280008, "IS", std::to_string(frames));
      tags.add_sequence(0x52009230, each);
    } else {
      add_geometry(tags, grid, z, false);
    }
    std::string pixels;
    for (std::int64_t i = grid.offset(0, 0, z); i < grid.offset(0, 0, z + frames); ++i)
      pixels += bytes_of(static_cast<std::int16_t>(std::clamp(std::round(volume.voxels[i]), 0.F, 32767.F)));
    tags.add(0x7FE00010, "OW", pixels);
    files.push_back(folder / fmt::format("IM{}_{}_{}{}", series.study, series.number, z + 1, series.ending));
    std::ofstream(files.back(), std::ios::binary)
        << (series.has_preamble ? preamble(kind, uid, series.has_types) : "") << tags.bytes();
  }
  return files;
}

}  // namespace gyrus::testing
