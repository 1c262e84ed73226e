#include "data/phantoms/phantom.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "data/layouts/layouts.h"
#include "data/parallel.h"
#include "data/phantoms/phantom_anatomy.h"

namespace gyrus {
namespace {

constexpr std::string_view kMark = "gyrus phantom: synthetic, not a patient";
constexpr Vector3 kFieldMm{160, 180, 140};
constexpr float kLggOutline = 0.8F;

enum RandomStream : std::uint8_t { kAnatomy = 1, kGrades, kClear };

void check(const PhantomSettings& settings) {
  if (settings.cases < 1 || settings.cases > 9999)
    throw InputError("{} phantoms: choose from 1 to 9999", settings.cases);
  if (std::ranges::min(settings.size) < 8 || std::ranges::max(settings.size) > 512) {
    throw InputError("a phantom has from 8 to 512 voxels along each axis");
  }
  for (const double share : {settings.lgg_share, settings.clear_share}) {
    if (!(share >= 0 && share <= 1)) throw InputError("a share of {} is not between 0 and 1", share);
  }
}

// About `share` of the cases: at least one of each kind, unless the share is 0 or 1.
std::vector<int> choose(int cases, double share, Random random) {
  auto count = static_cast<int>(std::lround(share * cases));
  if (share > 0 && share < 1 && cases > 1) count = std::clamp(count, 1, cases - 1);
  std::vector<int> chosen(cases);
  std::fill_n(chosen.begin(), count, 1);
  random.shuffle(chosen);
  return chosen;
}

// The modalities and masks down to `depth` folders below `folder`.
std::vector<Path> case_files(const Path& folder, int depth) {
  if (std::error_code ignored; !std::filesystem::exists(folder, ignored)) return {};
  FolderContents contents = list_folder(folder);
  std::erase_if(contents.images, [](const Path& image) { return !role_of(image); });
  for (const Path& inner : depth > 0 ? contents.folders : std::vector<Path>()) {
    std::ranges::move(case_files(inner, depth - 1), std::back_inserter(contents.images));
  }
  return contents.images;
}

// Cases of an earlier, larger or otherwise seeded set would mix with the new ones.
void remove_earlier_phantoms(const Path& folder) {
  for (const Path& image : case_files(folder, 2)) {
    if (is_phantom(image)) continue;
    throw InputError(
        "{}: is not a phantom, and phantoms must not replace or mix with it. Choose another folder",
        image.string());
  }
  for (const Grade grade : {Grade::kHigh, Grade::kLow}) {
    for (const Path& image : case_files(folder / name(grade), 1)) {
      std::error_code error;
      if (!std::filesystem::remove(image, error))
        throw Error("{}: cannot be replaced: {}", image.string(), error.message());
      std::filesystem::remove(image.parent_path(), error);  // fails until it is empty
    }
  }
}

}  // namespace

void write_phantoms(const Path& folder, const PhantomSettings& settings) {
  check(settings);
  remove_earlier_phantoms(folder);

  // LPS, as BraTS is stored.
  Vector3 step{};
  Vector3 first{};
  for (int a = 0; a < 3; ++a) {
    step[a] = (a < 2 ? -1 : 1) * kFieldMm[a] / settings.size[a];
    first[a] = -step[a] * (settings.size[a] - 1) / 2;
  }
  const NiftiHeader header = NiftiHeader::for_grid({settings.size, Affine::scaling(step, first)});
  const std::vector<int> low = choose(settings.cases, settings.lgg_share, Random(settings.seed, kGrades));
  const std::vector<int> clear = choose(settings.cases, settings.clear_share, Random(settings.seed, kClear));

  parallel_for(settings.cases, [&](int i) {
    const float outline = settings.labels_depend_on_grade && low[i] != 0 ? kLggOutline : 1;
    Phantom phantom = draw_phantom(header.grid, Random(settings.seed, kAnatomy, i), clear[i] == 0, outline);
    // The seed is part of the name, so that a model does not take new phantoms for those it trained on.
    const std::string id = fmt::format("Phantom_{}_{:03}", settings.seed, i + 1);
    const auto file = [&](std::string_view role) {
      return folder / name(low[i] != 0 ? Grade::kLow : Grade::kHigh) / id /
             fmt::format("{}_{}.nii.gz", id, role);
    };
    for (std::size_t m = 0; m < kModalities.size(); ++m)
      write_nifti(file(kModalities[m]), phantom.images[m], header, kMark);
    write_mask(file("seg"), std::move(phantom.mask), brats2018_scheme(), header, kMark);
  });
}

bool is_phantom(const Path& image) {
  bool marked = false;
  Findings().attempt([&] { marked = read_nifti_header(image).description == kMark; });
  return marked;
}

}  // namespace gyrus
