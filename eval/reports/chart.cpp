#include "eval/reports/chart.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.h"
#include "base/random.h"
#include "eval/reports/markup.h"
#include "eval/reports/palette.h"
#include "eval/scoring/statistics.h"

namespace gyrus {
namespace {

constexpr double kWidth = 480;
constexpr double kRight = kWidth - 20;
constexpr double kTop = 36;
constexpr double kLeft = 64, kBottom = 240;  // of a chart with two axes
constexpr double kCharacterWidth = 6.6;
constexpr std::size_t kMostPoints = 400;
constexpr std::size_t kMostMarkers = 24;

std::vector<double> finite(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  return values;
}

AxisRange range_of(const std::vector<double>& values) {
  if (values.empty()) return {};
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  return {*low, *high};
}

// Maps values to pixels, with its ends widened to round ticks.
class Axis {
 public:
  Axis(AxisRange range, double from, double to) : from_(from), to_(to) {
    const double scale = std::max({std::abs(range.low), std::abs(range.high), 1e-30});
    if (range.high - range.low < scale * 1e-6) range.high = range.low + (range.low == 0 ? 1 : scale / 10);
    const double rough = (range.high - range.low) / 6;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step_ = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
    first_ = std::lround(std::floor(range.low / step_ + 1e-9));
    last_ = std::lround(std::ceil(range.high / step_ - 1e-9));
  }

  double operator()(double value) const {
    const double share = (value / step_ - static_cast<double>(first_)) / static_cast<double>(last_ - first_);
    return std::lerp(from_, to_, std::clamp(share, 0.0, 1.0));
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (long tick = first_; tick <= last_; ++tick) values.push_back(static_cast<double>(tick) * step_);
    return values;
  }

 private:
  double from_, to_, step_;
  long first_, last_;
};

std::string text(double x, double y, std::string_view anchor, std::string_view words) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escape_markup(words));
}

std::string line(double x1, double y1, double x2, double y2, std::string_view stroke,
                 std::string_view attributes = {}) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="{}" {}/>)", x1, y1, x2, y2, stroke,
                     attributes);
}

std::string dot(double x, double y, std::string_view fill, std::string_view label = {}) {
  return fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}" opacity=".75">{}</circle>)", x, y,
                     fill, label.empty() ? "" : "<title>" + escape_markup(label) + "</title>");
}

std::string horizontal_axis(const Axis& x, double left, double bottom, std::string_view label) {
  std::string svg;
  for (const double tick : x.ticks()) {
    svg += line(x(tick), kTop, x(tick), bottom, "#e6e9ee");
    svg += text(x(tick), bottom + 16, "middle", fmt::format("{:g}", tick));
  }
  return svg + text((left + kRight) / 2, bottom + 35, "middle", label);
}

std::string vertical_axis(const Axis& y, std::string_view label) {
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += line(kLeft, y(tick), kRight, y(tick), "#e6e9ee");
    svg += text(kLeft - 6, y(tick) + 4, "end", fmt::format("{:g}", tick));
  }
  return svg + "<g transform=\"rotate(-90)\">" + text(-(kTop + kBottom) / 2, 14, "middle", label) + "</g>";
}

// A name that would run into the one before is left out.
std::string named_axis(const Axis& x, const std::vector<NamedTick>& ticks, double bottom) {
  std::string svg;
  double free_from = 0;
  for (const auto& [value, name] : ticks) {
    svg += line(x(value), kTop, x(value), bottom, "#e6e9ee");
    const double half = kCharacterWidth * static_cast<double>(name.size()) / 2;
    const double middle = std::min(std::max(x(value), half), kWidth - half);
    if (middle - half < free_from) continue;
    svg += text(middle, bottom + 18, "middle", name);
    free_from = middle + half + 6;
  }
  return svg;
}

std::string frame(std::string_view title, double height, std::string_view body) {
  return fmt::format(
      R"(<svg viewBox="0 0 {0} {1}" role="img" aria-label="{2}" font-size="12" fill="#4a5361">)"
      R"(<text x="4" y="18" font-size="14" font-weight="600" fill="#1c2330">{2}</text>{3}</svg>)",
      kWidth, height, escape_markup(title), body);
}

// The finite points, averaged in groups so that a long log stays a small page.
Series drawable(const Series& series) {
  if (series.x.size() != series.y.size()) {
    throw Error("the series {} has {} x and {} y", series.name, series.x.size(), series.y.size());
  }
  Series result{series.name};
  const std::size_t group = series.x.size() / kMostPoints + 1;
  for (std::size_t first = 0; first < series.x.size(); first += group) {
    Series points;
    for (std::size_t i = first; i < std::min(first + group, series.x.size()); ++i) {
      if (!std::isfinite(series.x[i]) || !std::isfinite(series.y[i])) continue;
      points.x.push_back(series.x[i]);
      points.y.push_back(series.y[i]);
    }
    if (points.x.empty()) continue;
    result.x.push_back(mean(points.x));
    result.y.push_back(mean(points.y));
  }
  return result;
}

}  // namespace

std::string draw_svg(const AgreementChart& chart) {
  const Series& cases = chart.cases;
  const AxisRange range{0, std::max(range_of(finite(cases.x)).high, range_of(finite(cases.y)).high)};
  const Axis x(range, kLeft, kRight), y(range, kBottom, kTop);
  std::string svg = horizontal_axis(x, kLeft, kBottom, chart.x_label) + vertical_axis(y, chart.y_label) +
                    line(kLeft, kBottom, kRight, kTop, "#4a5361", R"(stroke-dasharray="5 4")");
  const std::string colour = css_colour(colour_of(cases.name, chart.place));
  for (const auto& [label, across, up] : std::views::zip(chart.labels, cases.x, cases.y)) {
    if (std::isfinite(across) && std::isfinite(up))
      svg += dot(x(across), y(up), colour, fmt::format("{}: {:.4g} for {:.4g}", label, up, across));
  }
  return frame(chart.title, kBottom + 44, svg);
}

std::string draw_svg(const LineChart& chart) {
  std::vector<Series> curves;
  Series all;
  for (const Series& series : chart.series) {
    const Series& curve = curves.emplace_back(drawable(series));
    all.x.insert(all.x.end(), curve.x.begin(), curve.x.end());
    all.y.insert(all.y.end(), curve.y.begin(), curve.y.end());
  }
  for (const NamedTick& tick : chart.x_ticks) all.x.push_back(tick.value);
  if (chart.reference) all.y.push_back(*chart.reference);
  const Axis x(range_of(all.x), kLeft, kRight);
  const Axis y(chart.y_range.value_or(range_of(finite(all.y))), kBottom, kTop);

  std::string svg = chart.x_ticks.empty() ? horizontal_axis(x, kLeft, kBottom, chart.x_label)
                                          : named_axis(x, chart.x_ticks, kBottom);
  svg += vertical_axis(y, chart.y_label);
  if (chart.reference) {
    const double level = y(*chart.reference);
    svg += line(kLeft, level, kRight, level, "#4a5361", R"(stroke-dasharray="5 4")");
  }

  double legend_x = kLeft;
  double legend_y = kBottom + 56;
  for (std::size_t index = 0; index < curves.size(); ++index) {
    const Series& curve = curves[index];
    const std::string colour = css_colour(colour_of(curve.name, index));
    std::string points;
    for (std::size_t i = 0; i < curve.x.size(); ++i) {
      points += fmt::format("{:.1f},{:.1f} ", x(curve.x[i]), y(curve.y[i]));
      if (curve.x.size() <= kMostMarkers) svg += dot(x(curve.x[i]), y(curve.y[i]), colour);
    }
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="{}" stroke-width="1.8" )"
                       R"(stroke-linejoin="round"/>)",
                       points, colour);
    if (curve.name.empty()) continue;
    const double width = 34 + kCharacterWidth * static_cast<double>(curve.name.size());
    if (legend_x > kLeft && legend_x + width > kWidth) {
      legend_x = kLeft;
      legend_y += 18;
    }
    svg += line(legend_x, legend_y - 4, legend_x + 16, legend_y - 4, colour, R"(stroke-width="3")");
    svg += text(legend_x + 21, legend_y, "start", curve.name);
    legend_x += width;
  }
  return frame(chart.title, legend_y + 10, svg);
}

std::string draw_svg(const DistributionChart& chart) {
  constexpr double kRowHeight = 40;
  std::vector<double> all;
  std::size_t longest = 0;
  for (const Distribution& sample : chart.rows) {
    all.insert(all.end(), sample.values.begin(), sample.values.end());
    longest = std::max(longest, sample.name.size());
  }
  const double left = std::min(16 + kCharacterWidth * static_cast<double>(longest), kWidth / 2);
  const double bottom = kTop + kRowHeight * static_cast<double>(chart.rows.size());
  const Axis x(chart.range.value_or(range_of(finite(all))), left, kRight);

  std::string svg = horizontal_axis(x, left, bottom, chart.value_label);
  for (std::size_t row = 0; row < chart.rows.size(); ++row) {
    const Distribution& sample = chart.rows[row];
    const std::string colour = css_colour(colour_of(sample.name, row));
    const double y = kTop + kRowHeight * (static_cast<double>(row) + 0.5);
    svg += text(left - 10, y + 4, "end", sample.name);
    const std::vector<double> values = finite(sample.values);
    if (values.empty()) continue;
    svg += line(x(quantile(values, 0.25)), y, x(quantile(values, 0.75)), y, colour,
                R"(stroke-width="26" opacity=".18")");
    // The same key in each row keeps a case at the same height in all of them.
    Random jitter(0);
    for (std::size_t i = 0; i < sample.values.size(); ++i) {
      const double value = sample.values[i];
      const double offset = jitter.uniform(-10, 10);
      if (!std::isfinite(value)) continue;
      svg += dot(x(value), y + offset, colour,
                 i < sample.labels.size() ? fmt::format("{}: {:.4g}", sample.labels[i], value) : "");
    }
    const double median = x(quantile(values, 0.5));
    svg += line(median, y - 13, median, y + 13, "#1c2330", R"(stroke-width="2")");
  }
  return frame(chart.title, bottom + 44, svg);
}

}  // namespace gyrus
