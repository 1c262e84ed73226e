#include "eval/reports/report.h"

#include <gmock/gmock.h>
#include <stb_image.h>

#include <cmath>

#include "base/error.h"

namespace gyrus {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct Spot {
  int pixels = 0;
  double x = 0;  // the centre, from 0 at the left to 1
  double y = 0;  // from 0 at the top
};

// The blue pixels, which mark the whole tumour, in one of a row of square panels.
Spot find_tumour(const Png& png, int panel, int panels) {
  int width = 0, height = 0, channels = 0;
  stbi_uc* pixels = stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(png.bytes.data()),
                                          std::ssize(png.bytes), &width, &height, &channels, 3);
  const int side = width / panels;
  Spot spot;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const stbi_uc* pixel = pixels + 3 * (y * width + panel * side + x);
      if (pixel[2] > pixel[0]) spot = {spot.pixels + 1, spot.x + x, spot.y + y};
    }
  }
  stbi_image_free(pixels);
  return {spot.pixels, spot.x / side / spot.pixels, spot.y / side / spot.pixels};
}

TEST(Picture, ShowsThePatientsRightAndFrontOnTheLeftAndTheCrownOnTop) {
  Volume<float> image({{20, 20, 10}, Affine::scaling({1, 1, 2})}, 7);
  image.at(3, 3, 3) = NAN;
  Volume<std::uint8_t> labels(image.grid);
  labels.at(17, 3, 8) = kWhole;  // right, posterior, superior
  const Png png =
      draw_three_planes(make_backdrop(image), brats2018_scheme(), {{"caf\xc3\xa9", labels.voxels}});
  const Spot axial = find_tumour(png, 0, 3);
  const Spot coronal = find_tumour(png, 1, 3);
  const Spot sagittal = find_tumour(png, 2, 3);
  EXPECT_LT(axial.x, 0.3);
  EXPECT_GT(axial.y, 0.7);
  EXPECT_LT(coronal.x, 0.3);
  EXPECT_LT(coronal.y, 0.3);
  EXPECT_GT(sagittal.x, 0.7);
  EXPECT_LT(sagittal.y, 0.3);
  EXPECT_NEAR(1.0 * coronal.pixels / axial.pixels, 2, 0.3);

  const std::vector<Overlay> overlays{{"image", {}}, {"truth", labels.voxels}};
  EXPECT_EQ(find_tumour(draw_axial_slice(make_backdrop(image), brats2018_scheme(), 8, overlays), 0, 2).pixels,
            0);
  EXPECT_EQ(find_tumour(draw_axial_slice(make_backdrop(image), brats2018_scheme(), 8, overlays), 1, 2).pixels,
            axial.pixels);
  EXPECT_EQ(find_tumour(draw_axial_slice(make_backdrop(image), brats2018_scheme(), 7, overlays), 1, 2).pixels,
            0);
  EXPECT_THROW(draw_axial_slice(make_backdrop(image), brats2018_scheme(), 10, overlays), Error);
}

TEST(Table, AlignsTextLeftAndNumbersRight) {
  Table table({"case", "n", "dice"});
  table.add_row({"Zo\xc3\xab", 12, {0.5, 3}});
  table.add_row({"longer", 3, {NAN, 3}});
  EXPECT_EQ(table.text(), "case     n   dice\nZo\xc3\xab     12  0.500\nlonger   3\n");
  EXPECT_THROW(table.add_row({"short"}), Error);
}

TEST(Table, CsvNeverHoldsAFormula) {
  Table table({"case", "change"});
  for (const char* name : {"=1+1", "-a", "@b", "'c", "d;=2", "e,\"f\""}) table.add_row({name, {-1.0, 1}});
  EXPECT_EQ(table.csv(),
            "case,change\n'=1+1,-1.0\n'-a,-1.0\n'@b,-1.0\n''c,-1.0\n\"d;=2\",-1.0\n\"e,\"\"f\"\"\",-1.0\n");
  EXPECT_EQ(unguard_csv_text("'=1+1"), "=1+1");
  EXPECT_EQ(unguard_csv_text("''c"), "'c");
  EXPECT_EQ(unguard_csv_text("'c"), "'c");
}

TEST(Report, EscapesEveryText) {
  const std::string text = "<b>\"x\"&y";
  Table table({text});
  table.add_row({text});
  Report report(text);
  report.heading(text).paragraph(text).warning(text).table(table).picture({"Gyrus\xff\x01"}, text);
  report.chart(LineChart{text, text, text, {{text, {0, 1}, {1, 2}}}});
  report.chart(DistributionChart{text, text, {{text, {0.5}, {text}}}});
  const std::string html = report.html();
  EXPECT_THAT(html, HasSubstr("&#60;b&#62;&#34;x&#34;&#38;y"));
  for (const char* raw : {"<b>", "\"x\"", "&y"}) EXPECT_THAT(html, Not(HasSubstr(raw)));
  EXPECT_THAT(html, HasSubstr("base64,R3lydXP/AQ==\""));
}

TEST(Chart, PutsCasesThatAgreeOnTheDiagonal) {
  const std::string svg = draw_svg(
      AgreementChart{.cases = {"whole", {0, 10, 10, NAN}, {0, 10, 0, 1}}, .labels = {"a", "b", "<c>", "d"}});
  // The diagonal runs from (64, 240) to (460, 36), and a case that was missed lies on the x axis.
  for (const char* part : {"M64.0 240.0L460.0 36.0", R"(cx="64.0" cy="240.0")", R"(cx="460.0" cy="36.0")",
                           R"(cx="460.0" cy="240.0")", "&#60;c&#62;: 0 for 10"})
    EXPECT_TRUE(svg.contains(part)) << part;
  EXPECT_FALSE(svg.contains("nan"));
}

TEST(Chart, CopesWithEmptyConstantBrokenAndLongSeries) {
  Series many{"long"};
  for (int step = 0; step < 100000; ++step) {
    many.x.push_back(step);
    many.y.push_back(1.0 / (step + 1));
  }
  for (const Series& series : {Series{}, Series{"one", {5}, {-2}}, Series{"zero", {0, 1}, {0, 0}},
                               Series{"broken", {0, 1, 2}, {1, NAN, INFINITY}}, many}) {
    const std::string svg =
        draw_svg(LineChart{"t", "x", "y", {series}}) +
        draw_svg(DistributionChart{"t", "v", {{"row", series.y.size() > 9 ? Series{}.y : series.y}}});
    EXPECT_THAT(svg, Not(HasSubstr("nan"))) << series.name;
    EXPECT_THAT(svg, Not(HasSubstr("inf"))) << series.name;
    EXPECT_LT(svg.size(), 20000) << series.name;
  }
}

}  // namespace
}  // namespace gyrus
