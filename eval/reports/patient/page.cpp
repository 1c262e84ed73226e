#include "eval/reports/patient/page.h"

#include <fmt/core.h>
#include <libdeflate.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ranges>

#include "data/tables/text.h"
#include "eval/reports/markup.h"
#include "eval/reports/palette.h"
#include "eval/reports/report.h"

namespace gyrus {
namespace {

constexpr char kStyle[] = {
#embed "page.css" suffix(, 0)
};
constexpr char kScript[] = {
#embed "page.js" suffix(, 0)
};

constexpr std::size_t kLongestPageName = 100;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// With every number padded to one width, the alphabet's order is the natural one.
std::string natural_key(const std::string& name) {
  std::string key;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (is_digit(name[i]) && (i == 0 || !is_digit(name[i - 1]))) {
      const std::size_t digits = std::min(name.find_first_not_of("0123456789", i), name.size()) - i;
      key.append(20 - std::min<std::size_t>(digits, 20), '0');
    }
    key += name[i];
  }
  return key;
}

// Days since 1970 of a date such as 2024-01-10.
std::optional<double> day_of(const Visit& visit) {
  const std::vector<std::string> parts = split(visit.date, "-");
  if (parts.size() != 3) return std::nullopt;
  const auto part = [&](int i) { return parse_integer(parts[i]).value_or(0); };
  const std::chrono::year_month_day date = std::chrono::year(part(0)) / part(1) / part(2);
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

bool are_dated(const std::vector<Visit>& visits) {
  return std::ranges::all_of(visits, [](const Visit& visit) { return day_of(visit).has_value(); });
}

double ml_of(const Visit& visit, const Region& region) {
  return visit.ml.contains(region.name()) ? visit.ml.at(region.name()) : NAN;
}

Cell volume_cell(double ml) { return {ml, ml < 10 ? 2 : 1}; }

// "visit2" for "p01_visit2".
std::string short_name(const Visit& visit) {
  const bool is_longer = visit.id.size() > visit.patient.size() + 1 && visit.id.starts_with(visit.patient);
  return is_longer ? visit.id.substr(visit.patient.size() + 1) : visit.id;
}

LineChart change_chart(const std::vector<Visit>& visits, const LabelScheme& scheme) {
  const bool is_dated = are_dated(visits);
  LineChart chart{.title = "Volume by visit", .y_label = "ml", .y_range = AxisRange{0, 0}};
  for (const Visit& visit : visits) {
    const double x = is_dated ? day_of(visit).value() - day_of(visits[0]).value()
                              : static_cast<double>(chart.x_ticks.size());
    chart.x_ticks.push_back({x, is_dated ? visit.date : short_name(visit)});
  }
  for (const Region& region : scheme.regions) {
    Series series{title_of(region.name(), scheme)};
    for (std::size_t i = 0; i < visits.size(); ++i) {
      series.x.push_back(chart.x_ticks[i].value);
      series.y.push_back(ml_of(visits[i], region));
      chart.y_range->high = std::fmax(chart.y_range->high, series.y.back());
    }
    chart.series.push_back(std::move(series));
  }
  return chart;
}

Table change_table(const std::vector<Visit>& visits, const LabelScheme& scheme) {
  std::vector<std::string> columns{"Visit", "Date"};
  for (const Region& region : scheme.regions)
    columns.insert(columns.end(), {title_of(region.name(), scheme) + ", ml", "change"});
  Table table(columns);
  for (std::size_t i = 0; i < visits.size(); ++i) {
    std::vector<Cell> cells{visits[i].id, visits[i].date};
    for (const Region& region : scheme.regions) {
      const double now = ml_of(visits[i], region), before = i == 0 ? NAN : ml_of(visits[i - 1], region);
      cells.push_back(volume_cell(now));
      if (before > 0 && now >= 0) {
        cells.emplace_back(fmt::format("{:+}%", std::lround(100 * (now / before - 1))));
      } else {
        cells.emplace_back(before == 0 && now > 0 ? "new" : "");
      }
    }
    table.add_row(std::move(cells));
  }
  return table;
}

}  // namespace

void sort_visits(std::vector<Visit>& visits) {
  const bool is_dated = are_dated(visits);
  std::ranges::sort(visits, {}, [&](const Visit& visit) {
    return std::tuple(is_dated ? day_of(visit).value() : 0, natural_key(visit.id), visit.id);
  });
}

std::string page_name(const std::string& patient) {
  std::string name = patient.substr(0, kLongestPageName);
  const auto is_plain = [](char it) {
    return is_digit(it) || (it >= 'a' && it <= 'z') || (it >= 'A' && it <= 'Z') || it == '-';
  };
  std::ranges::replace_if(name, std::not_fn(is_plain), '_');
  // Names that differ only in what was replaced must not share a page.
  if (name != patient) name += fmt::format(".{:08x}", libdeflate_crc32(0, patient.data(), patient.size()));
  return "patients/" + name + ".html";
}

std::string patient_page(const std::vector<Visit>& visits, const std::vector<std::string>& sections,
                         const LabelScheme& scheme, const std::string& model) {
  Report report("Patient " + visits.at(0).patient);
  report.paragraph("Outlined by a program, for research only. Check the outlines before you use any number.");
  if (visits.size() > 1) {
    report.heading("Change").chart(change_chart(visits, scheme)).table(change_table(visits, scheme));
    report.paragraph(fmt::format(
        "Each change is from the visit before. {}The latest visit comes first below.",
        are_dated(visits) ? "" : "Not every visit has a date, so they are in the order of their names. "));
  }
  for (const std::string& section : sections | std::views::reverse) report.markup(section);
  report.heading("How it was measured");
  if (scheme.is_tumour) {
    report.paragraph(
        "The whole tumour is the oedema and the core. The core is the enhancing tumour, the necrosis and "
        "what "
        "does not enhance. A lesion is a connected part of the whole tumour.");
  }
  report
      .paragraph(
          "Diameters follow the RANO criteria: the longest on any axial slice, and the longest at a right "
          "angle "
          "to it. They run from edge to edge, across any hole or necrotic centre. Each region has those of "
          "its "
          "part with the largest product. Slices are numbered from 1, as they lie in the mask's file.")
      .paragraph("Model: " + model);
  return report.markup(fmt::format("<script>\n{}</script>\n", kScript)).html(kStyle);
}

std::string index_page(const std::vector<Visit>& visits, const LabelScheme& scheme,
                       const std::string& model) {
  std::string html = R"(<div class="table list"><table><tr><th>Patient</th><th>Case</th><th>Date</th>)";
  for (const Region& region : scheme.regions)
    html += fmt::format(R"(<th class="number">{}, ml</th>)", escape_markup(title_of(region.name(), scheme)));
  html += "<th>Warnings</th></tr>\n";
  for (const Visit& visit : visits) {
    html += fmt::format(R"(<tr><td><a href="{}">{}</a></td><td>{}</td><td>{}</td>)", page_name(visit.patient),
                        escape_markup(visit.patient), escape_markup(visit.id), escape_markup(visit.date));
    for (const Region& region : scheme.regions)
      html += fmt::format(R"(<td class="number">{}</td>)", volume_cell(ml_of(visit, region)).text);
    html += fmt::format("<td class=\"notes\">{}</td></tr>\n", escape_markup(join(visit.notes, "; ")));
  }
  return Report("Patients")
      .paragraph("Each name leads to that patient's page. An empty volume could not be measured.")
      .markup(html + "</table></div>\n")
      .paragraph("Model: " + model)
      .html(kStyle);
}

}  // namespace gyrus
