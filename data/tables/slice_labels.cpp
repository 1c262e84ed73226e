#include "data/tables/slice_labels.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/tables/spreadsheet.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

// From `first` and `last`, or from one cell such as "22-60" or "22-30; 41-45". None if the cells are empty.
std::vector<SliceRange> read_ranges(const Spreadsheet& table, const SheetRow& row, bool in_one_column,
                                    int base, bool drawn) {
  const std::string first(table.cell(row, in_one_column ? "slices" : "first"));
  const std::string last(in_one_column ? "" : table.cell(row, "last"));
  // A lone number under `first` may be half of a range.
  const bool in_one_cell = in_one_column || (last.empty() && !parse_integer(first));
  const auto refusal = [&] {
    return InputError(
        "{}: '{}' to '{}' is not a range of slices. Give two whole numbers from {} (--slice-base), the lower "
        "first{}",
        table.where(row), first, last, base, drawn ? "" : ", or neither for no tumour");
  };
  // "22,60" may be a range or two slices, so a comma parts only ranges.
  const bool has_ranges = first.contains('-');
  std::vector<SliceRange> ranges;
  for (const std::string& text :
       in_one_cell ? split(first, has_ranges ? ";," : ";") : std::vector{fmt::format("{}-{}", first, last)}) {
    const auto range = parse_range(text);
    if (!range || range->first < base || range->second < range->first) throw refusal();
    ranges.push_back({range->first - base, range->second - base});
  }
  if (drawn && ranges.empty()) throw refusal();
  return ranges;
}

void add_row(const Spreadsheet& table, const SheetRow& row, bool in_one_column, SliceNotes& notes) {
  const std::string kind = keyword(table.cell(row, "kind"));
  const bool drawn = kind == "drawn";
  if (!drawn && !table.cell(row, "kind").empty() && kind != "tumour" && kind != "tumor") {
    throw InputError("{}: the kind '{}' is not tumour or drawn", table.where(row), table.cell(row, "kind"));
  }
  const std::vector<SliceRange> ranges = read_ranges(table, row, in_one_column, notes.base, drawn);
  if (!drawn && notes.tumour && notes.tumour->empty() != ranges.empty()) {
    throw InputError("{}: this case has both a row without tumour and a row with it. Remove one",
                     table.where(row));
  }
  if (!drawn && !notes.tumour) notes.tumour.emplace();
  std::ranges::copy(ranges, std::back_inserter(drawn ? notes.drawn : *notes.tumour));
}

std::vector<bool> slices_with_tumour(const Mask& mask, int axis) {
  const Index3& size = mask.grid.size;
  std::vector<bool> marked(size[axis]);
  for (int z = 0; z < size[2]; ++z) {
    for (int y = 0; y < size[1]; ++y) {
      const std::uint8_t* row = &mask.at(0, y, z);
      if (row[0] == 0 && std::equal(row + 1, row + size[0], row)) continue;
      for (int x = 0; x < size[0]; ++x) {
        if (is_foreground(row[x])) marked[Index3{x, y, z}[axis]] = true;
      }
    }
  }
  return marked;
}

// A case's notes, spread over the slices of a grid.
class NotedSlices {
 public:
  // Notes count along the case's first image, which need not be among those on `grid`.
  NotedSlices(const Case& scan_case, const Grid& grid) : notes_(*scan_case.slices), id_(scan_case.id) {
    const Grid counted = case_grid(scan_case);
    const auto map = match_voxels(grid, counted);
    if (!map)
      throw InputError("{}: the images of case {} are not co-registered", scan_case.source.string(), id_);
    const int axis = axial_axis(grid);
    start_ = map->start[axis];
    step_ = map->step[axis];
    const int count = counted.size[map->axis[axis]];
    for (const auto& ranges : {notes_.tumour.value_or(std::vector<SliceRange>()), notes_.drawn}) {
      for (const SliceRange& range : ranges) {
        if (range.last < count) continue;
        throw InputError("{}", about({range.last + notes_.base},
                                     fmt::format("is past the last slice, {}", count - 1 + notes_.base)));
      }
    }
  }

  bool in(const std::vector<SliceRange>& ranges, int slice) const {
    const int index = number(slice) - notes_.base;
    return std::ranges::any_of(
        ranges, [&](const SliceRange& range) { return range.first <= index && index <= range.last; });
  }
  // As the table counts.
  int number(int slice) const { return start_ + step_ * slice + notes_.base; }

  std::string about(const std::set<int>& numbers, std::string_view remark) const {
    std::vector<std::string> listed;
    listed.reserve(numbers.size());
    for (const int slice : numbers) listed.push_back(std::to_string(slice));
    return fmt::format("{}: case {}, slice {}: {}. Check the range and --slice-base", notes_.table.string(),
                       id_, join_few(listed), remark);
  }

 private:
  const SliceNotes& notes_;
  std::string id_;
  int start_ = 0;
  int step_ = 1;
};

// `labels` come from the mask, or are all unknown.
void apply_notes(const Case& scan_case, const Grid& grid, std::vector<SliceLabel>& labels,
                 Findings& findings) {
  const SliceNotes& notes = *scan_case.slices;
  const NotedSlices noted(scan_case, grid);
  std::set<int> denied;
  std::set<int> unconfirmed;
  std::set<int> dropped;
  for (int slice = 0; slice < std::ssize(labels); ++slice) {
    SliceLabel& label = labels[slice];
    if (!notes.drawn.empty() && !noted.in(notes.drawn, slice)) {
      if (label == SliceLabel::kDrawn) dropped.insert(noted.number(slice));
      label = SliceLabel::kUnknown;
    }
    if (!notes.tumour) continue;
    const bool tumour = noted.in(*notes.tumour, slice);
    if (label == SliceLabel::kDrawn && !tumour) denied.insert(noted.number(slice));
    if (label == SliceLabel::kClear && tumour) unconfirmed.insert(noted.number(slice));
    if (label == SliceLabel::kUnknown) label = tumour ? SliceLabel::kTumour : SliceLabel::kClear;
  }
  if (!denied.empty())
    findings.problems.push_back(noted.about(denied, "is clear by the table, but its mask has tumour"));
  // A few such slices are a gap within a range, or a count that is off by one.
  if (std::ssize(unconfirmed) > std::max<std::ptrdiff_t>(std::ranges::count(labels, SliceLabel::kDrawn), 2) &&
      !notes.trusts_mask) {
    findings.problems.push_back(noted.about(unconfirmed,
                                            "has tumour by the table, but its mask has none, as on most such "
                                            "slices. If only some are contoured, list those as 'drawn'"));
  } else if (!unconfirmed.empty()) {
    findings.warnings.push_back(
        noted.about(unconfirmed, "has tumour by the table, but the mask, which is used, has none"));
  }
  if (!dropped.empty())
    findings.warnings.push_back(noted.about(dropped, "is not listed as drawn, so its contour is not used"));
}

}  // namespace

void read_slice_notes(const Path& path, std::optional<int> base, std::vector<Case>& cases,
                      Findings& findings) {
  if (!base || (*base != 0 && *base != 1)) {
    throw InputError(
        "{}: viewers differ in how they count slices. Add --slice-base 0 or --slice-base 1 to say what this "
        "table calls the first",
        path.string());
  }
  const auto has_columns = [&](const std::vector<std::string>& columns) {
    return Findings().attempt([&] { read_spreadsheet(path, columns); });
  };
  std::vector<std::string> columns{"case", "first", "last"};
  const bool in_one_column = !has_columns(columns) && has_columns({"case", "slices"});
  if (in_one_column) columns = {"case", "slices"};
  const Spreadsheet table = read_spreadsheet(path, columns);
  columns.emplace_back("kind");
  findings.add({.warnings = table.unused_columns(columns)});
  const CaseFinder find_case(cases);
  for (const SheetRow& row : table.rows()) {
    findings.attempt([&] {
      const auto index = find_case(table.cell(row, "case"));
      if (!index)
        throw InputError("{}: '{}' matches no case. Correct or remove it", table.where(row),
                         table.cell(row, "case"));
      Case& scan_case = cases[*index];
      if (!scan_case.slices) scan_case.slices = {.table = path, .base = *base};
      add_row(table, row, in_one_column, *scan_case.slices);
      if (!scan_case.slices->drawn.empty() && !scan_case.mask) {
        scan_case.slices->drawn.clear();
        throw InputError("{}: says that slices of {} are drawn, but that case has no mask", table.where(row),
                         scan_case.id);
      }
    });
  }
}

void read_slice_notes(const Path& table, std::optional<int> base, std::vector<Case>& cases) {
  Findings findings;
  read_slice_notes(table, base, cases, findings);
  findings.raise();
}

int axial_axis(const Grid& grid) { return static_cast<int>(grid.axis_codes().find_first_of("SI")); }

std::vector<SliceLabel> label_slices(const Case& scan_case, const Grid& grid, const Mask* mask,
                                     Findings& findings) {
  const int axis = axial_axis(grid);
  std::vector<SliceLabel> labels(grid.size[axis]);
  if (mask != nullptr) {
    const std::vector<bool> marked = slices_with_tumour(*mask, axis);
    for (std::size_t i = 0; i < labels.size(); ++i)
      labels[i] = marked[i] ? SliceLabel::kDrawn : SliceLabel::kClear;
  }
  if (scan_case.slices) findings.attempt([&] { apply_notes(scan_case, grid, labels, findings); });
  return labels;
}

}  // namespace gyrus
