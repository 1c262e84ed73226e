#pragma once

#include <vector>

#include "data/registration/samples.h"

namespace gyrus::rigid {

using StepMatrix = std::array<Step, 6>;

struct Histograms {
  int bins = 0;  // for each image
  // One histogram for each octant around the anatomy's centre, and I is their mean. A coil's shading makes
  // the two contrasts relate differently in different parts of the image.
  bool by_octant = false;
};

// How well the samples' values a predict an image's values b at the same points, whatever their contrasts:
// I = H(a) + H(b) - H(a, b), where H is the entropy of a histogram. As in Mattes et al. (2003), each b is
// spread over neighbouring bins by a B-spline, so that I has a gradient.
class MutualInformation {
 public:
  // Keeps a reference to the image. Needs at least one sample.
  MutualInformation(std::vector<Sample> samples, const Volume<float>& image, Histograms histograms,
                    const Extent& anatomy);

  // I, in nats. The functions below are about the last map that was measured.
  double measure(const Affine& to_image);
  // (H(a) + H(b)) / H(a, b)
  double normalised() const { return normalised_; }
  // Of I, by a Step that is applied before the map.
  Step gradient() const;
  // The mean of g g^T over each sample's own gradient g. I is a mean log-likelihood, so near its peak this
  // estimates minus its second derivative (Fisher's information).
  StepMatrix curvature() const;

 private:
  void count(int chunk, const Interpolator& read);
  std::array<float, 6> gradient_of(std::size_t sample) const;

  std::vector<Sample> samples_;
  const Volume<float>& image_;
  int bins_;
  Extent anatomy_;
  std::vector<int> rows_;                   // (sample): where the bins for its region and its a begin
  std::vector<Reading> readings_;           // (sample)
  std::vector<std::vector<float>> counts_;  // (chunk, region, bin of a, bin of b)
  std::vector<float> log_ratios_;           // (region, bin of a, bin of b): log p(a, b) / p(b)
  double normalised_ = 1;
};

}  // namespace gyrus::rigid
