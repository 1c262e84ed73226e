#include "data/phantoms/phantom_anatomy.h"

#include <algorithm>
#include <cmath>

namespace gyrus {
namespace {

using Point = std::array<float, 3>;
using Signal = std::array<float, 4>;  // FLAIR, T1, T1ce, T2

constexpr Signal kWhiteMatter{0.45F, 0.80F, 0.62F, 0.35F};
constexpr Signal kGreyMatter{0.55F, 0.58F, 0.50F, 0.52F};
constexpr Signal kFluid{0.15F, 0.22F, 0.20F, 1.00F};
constexpr Signal kOedema{0.95F, 0.58F, 0.50F, 0.80F};
constexpr Signal kEnhancingRim{0.78F, 0.52F, 1.15F, 0.65F};
constexpr Signal kDeadTissue{0.62F, 0.33F, 0.28F, 0.95F};

// A smooth random function of position, between -1 and 1.
class Ripple {
 public:
  Ripple(Random& random, float wavelength_mm) {
    for (auto& wave : waves_) {
      for (float& term : wave) term = random.normal() * 3.6F / wavelength_mm;
      wave[3] = random.uniform(0, 6.3F);
    }
  }
  float operator()(const Point& p) const {
    float sum = 0;
    for (const auto& wave : waves_)
      sum += std::sin(wave[0] * p[0] + wave[1] * p[1] + wave[2] * p[2] + wave[3]);
    return sum / waves_.size();
  }

 private:
  std::array<std::array<float, 4>, 4> waves_{};
};

struct Ellipsoid {
  Point centre{};
  Point radii{};

  // 0 at the centre and 1 on the surface.
  float depth(const Point& p) const {
    float sum = 0;
    for (int a = 0; a < 3; ++a) sum += (p[a] - centre[a]) * (p[a] - centre[a]) / (radii[a] * radii[a]);
    return std::sqrt(sum);
  }
};

// Fades to `inside` across the surface where `depth` is 1.
void paint(Signal& signal, const Signal& inside, float depth, float sharpness) {
  const float share = std::clamp(0.5F + (1 - depth) * sharpness, 0.0F, 1.0F);
  for (int m = 0; m < 4; ++m) signal[m] += share * (inside[m] - signal[m]);
}

class SyntheticBrain {
 public:
  explicit SyntheticBrain(Random& random) : folds_(random, 22), lobes_(random, 45), rim_(random, 30) {
    brain_.radii = {random.uniform(60, 68), random.uniform(72, 82), random.uniform(54, 62)};
    const float size = random.uniform(20, 30);
    for (int a = 0; a < 3; ++a) {
      tumour_.centre[a] = random.uniform(-0.35F, 0.35F) * brain_.radii[a];
      tumour_.radii[a] = size * random.uniform(0.85F, 1.15F);
    }
    core_ = random.uniform(0.58F, 0.72F);
    necrosis_ = random.uniform(0.4F, 0.55F);
  }

  bool in_brain(const Point& p) const { return brain_.depth(p) <= 1; }

  Signal healthy(const Point& p) const {
    Signal signal = kGreyMatter;
    const float depth = brain_.depth(p) + 0.15F * folds_(p);
    paint(signal, kWhiteMatter, depth / 0.8F, 15);
    paint(signal, kFluid, 2.03F - depth, 15);
    const Ellipsoid ventricle{{9, -4, 6}, {6, 26, 10}};
    paint(signal, kFluid, ventricle.depth({std::abs(p[0]), p[1], p[2]}), 4);
    return signal;
  }

  // Paints the tumour over `signal`, and returns its TumourBit flags.
  std::uint8_t add_tumour(const Point& p, float outline, Signal& signal) const {
    const float depth = tumour_.depth(p);
    if (depth > 1.6F) return 0;
    const float whole = depth * (1 + 0.3F * lobes_(p));
    const float core = whole * (1 + 0.15F * rim_(p)) / core_;
    paint(signal, kOedema, whole, 8);
    paint(signal, kEnhancingRim, core, 8);
    paint(signal, kDeadTissue, core / necrosis_, 4);
    if (core < necrosis_) return kWhole | kCore | kNecrosis;
    if (core < outline) return kWhole | kCore | kEnhancing;
    return whole < outline ? kWhole : 0;
  }

 private:
  Ripple folds_;
  Ripple lobes_;
  Ripple rim_;
  Ellipsoid brain_;
  Ellipsoid tumour_;
  float core_ = 0;      // as a share of the tumour's radius
  float necrosis_ = 0;  // as a share of the core's
};

}  // namespace

Phantom draw_phantom(const Grid& grid, Random random, bool tumour, float outline) {
  const SyntheticBrain anatomy(random);
  const Ripple bias(random, 250);
  Phantom phantom{.mask = Mask(grid)};
  Signal gains{};
  for (int m = 0; m < 4; ++m) {
    phantom.images[m] = Volume<std::int16_t>(grid);
    gains[m] = random.uniform(300, 1200);
  }
  for (int z = 0; z < grid.size[2]; ++z) {
    for (int y = 0; y < grid.size[1]; ++y) {
      for (int x = 0; x < grid.size[0]; ++x) {
        const Vector3 world = grid.to_world({1.0 * x, 1.0 * y, 1.0 * z});
        const Point p{static_cast<float>(world[0]), static_cast<float>(world[1]),
                      static_cast<float>(world[2])};
        if (!anatomy.in_brain(p)) continue;
        Signal signal = anatomy.healthy(p);
        if (tumour) phantom.mask.at(x, y, z) = anatomy.add_tumour(p, outline, signal);
        const float field = 1 + 0.12F * bias(p);
        for (int m = 0; m < 4; ++m) {
          const float noise = random.uniform(-0.05F, 0.05F) + random.uniform(-0.05F, 0.05F);
          phantom.images[m].at(x, y, z) =
              static_cast<std::int16_t>(std::max(1.0F, gains[m] * (signal[m] * field + noise)));
        }
      }
    }
  }
  return phantom;
}

}  // namespace gyrus
