#include "eval/reports/report.h"

#include <fmt/core.h>

#include "eval/reports/markup.h"

namespace gyrus {
namespace {

constexpr std::string_view kStyle = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 1000px;
       margin: 0 auto; padding: 32px 20px; }
h1 { font-size: 28px; margin: 0 0 8px; overflow-wrap: anywhere; }
h2 { font-size: 19px; margin: 36px 0 10px; padding-bottom: 6px; border-bottom: 1px solid #d9dee6; }
p { margin: 8px 0; overflow-wrap: anywhere; }
.text, figcaption, footer { color: #4a5361; }
.warning { background: #fff6e5; border-left: 4px solid #e69f00; padding: 8px 12px; border-radius: 0 4px 4px 0; }
.table { margin: 14px 0; max-height: 640px; overflow: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 9px; text-align: left; border-bottom: 1px solid #e6e9ee; white-space: nowrap; }
th { position: sticky; top: 0; background: #f1f4f8; font-weight: 600; }
tr:hover td { background: #f8fafc; }
.number { text-align: right; }
figure { display: inline-block; vertical-align: top; margin: 12px 12px 4px 0; max-width: 100%; }
.chart { width: 480px; }
img { display: block; max-width: 100%; border-radius: 6px; }
figcaption { font-size: 14px; margin-top: 6px; width: 0; min-width: 100%; overflow-wrap: anywhere; }
footer { margin-top: 40px; font-size: 13px; }
@media print { .table { max-height: none; } figure { break-inside: avoid; } }
)";

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string digits;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view group = bytes.substr(first, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < group.size(); ++i)
      bits |= static_cast<std::uint8_t>(group[i]) << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i)
      digits += i <= group.size() ? kDigits[(bits >> (18 - 6 * i)) & 63] : '=';
  }
  return digits;
}

}  // namespace

Report::Report(std::string_view title) : title_(escape_markup(title)) {}

Report& Report::element(std::string_view tag, std::string_view style, std::string_view markup) {
  body_ += fmt::format("<{0} class=\"{1}\">{2}</{0}>\n", tag, style, markup);
  return *this;
}

Report& Report::heading(std::string_view text) { return element("h2", "heading", escape_markup(text)); }
Report& Report::paragraph(std::string_view text) { return element("p", "text", escape_markup(text)); }
Report& Report::warning(std::string_view text) { return element("p", "warning", escape_markup(text)); }
Report& Report::table(const Table& table) { return element("div", "table", table.html()); }
Report& Report::chart(const LineChart& chart) { return element("figure", "chart", draw_svg(chart)); }
Report& Report::chart(const DistributionChart& chart) { return element("figure", "chart", draw_svg(chart)); }

Report& Report::picture(const Png& png, std::string_view caption) {
  return element("figure", "picture",
                 fmt::format(R"(<img alt="{0}" src="data:image/png;base64,{1}"><figcaption>{0}</figcaption>)",
                             escape_markup(caption), base64(png.bytes)));
}

std::string Report::html() const {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}<footer>Made by Gyrus, which is for research and is not a medical device.</footer>
</html>
)",
                     title_, kStyle, body_);
}

}  // namespace gyrus
