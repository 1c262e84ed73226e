#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gyrus {

struct AxisRange {
  double low = 0;
  double high = 1;
};

struct Series {
  std::string name;
  std::vector<double> x;
  std::vector<double> y;  // points that are not finite are left out
};

struct NamedTick {
  double value;
  std::string name;
};

// A long series is drawn as the means of consecutive points.
struct LineChart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  std::optional<AxisRange> y_range;  // by default that of the data
  std::optional<double> reference;   // a dashed line across at this y
  std::vector<NamedTick> x_ticks;    // in place of numbers, in rising order
};

struct Distribution {
  std::string name;
  std::vector<double> values;
  std::vector<std::string> labels;  // optional: shown when the pointer rests on a value
};

// Each row shows every value as a dot, over the quartiles' box and the median.
struct DistributionChart {
  std::string title;
  std::string value_label;
  std::vector<Distribution> rows;
  std::optional<AxisRange> range;  // by default that of the data
};

// Each case as a dot, on equal axes from zero. On the dashed diagonal its two values agree.
struct AgreementChart {
  std::string title;
  std::string x_label;
  std::string y_label;
  Series cases;                     // named after its region
  std::size_t place = 0;            // of that region in its scheme, which with the name gives the colour
  std::vector<std::string> labels;  // one for each, shown when the pointer rests on it
};

std::string draw_svg(const AgreementChart& chart);
std::string draw_svg(const LineChart& chart);
std::string draw_svg(const DistributionChart& chart);

}  // namespace gyrus
