#include "eval/reports/report.h"

#include <fmt/core.h>

#include "eval/reports/markup.h"
#include "eval/reports/png.h"

namespace gyrus {
namespace {

constexpr char kStyle[] = {
#embed "report.css" suffix(, 0)
};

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
Report& Report::chart(const AgreementChart& chart) { return element("figure", "chart", draw_svg(chart)); }

Report& Report::chart(const LineChart& chart) { return element("figure", "chart", draw_svg(chart)); }
Report& Report::chart(const DistributionChart& chart) { return element("figure", "chart", draw_svg(chart)); }

Report& Report::markup(std::string_view html) {
  body_ += html;
  return *this;
}

Report& Report::picture(const Png& png, std::string_view caption) {
  std::string svg = fmt::format(
      R"(<svg width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" aria-label="{2}" fill="#ebebeb">)"
      R"(<image width="{0}" height="{1}" href="{3}"/>)",
      png.width, png.height, escape_markup(caption), png_address(png.bytes));
  for (const auto& [x, y, size, text] : png.texts)
    svg += fmt::format(R"(<text x="{}" y="{}" font-size="{}">{}</text>)", x, y, size, escape_markup(text));
  return element("figure", "picture",
                 fmt::format("{}</svg><figcaption>{}</figcaption>", svg, escape_markup(caption)));
}

std::string Report::html(std::string_view more_style) const {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}{3}</style>
<h1>{0}</h1>
{2}<footer>Made by Gyrus, which is for research and is not a medical device.</footer>
</html>
)",
                     title_, kStyle, body_, more_style);
}

}  // namespace gyrus
