// op::SoftmaxPixelLoss; kernels/portable/softmax_pixel_loss.h has the formulas. A pixel has too few channels
// to fill a vector, so a chunk of pixels is turned into rows (channel, pixel), and the vectors run along
// those.
#include "kernels/portable/softmax_pixel_loss.h"

#include "kernels/cpu/precision.h"
#include "kernels/cpu/vector_access.h"
#include "kernels/cpu/vector_math.h"

namespace gyrus::cpu {
namespace {

using portable::PixelSums;
using portable::View;

constexpr int kChunk = 256;  // pixels
constexpr int kRowsPerChannel = 3;

// The softmax of one chunk. A pixel that is left out has p = t = 0, and so adds to no sum and has no
// gradient.
template <class T, int W>
struct Chunk {
  int channels, count;
  float* memory;
  float labelled[kChunk];   // 1 or 0
  float log_total[kChunk];  // log p = z - log_total

  float* z(int channel) const { return memory + channel * kRowsPerChannel * kChunk; }
  float* t(int channel) const { return z(channel) + kChunk; }
  float* p(int channel) const { return t(channel) + kChunk; }

  GYRUS_HD Chunk(const View<T>& logits, const View<float>& targets, int first, float* scratch)
      : channels(logits.shape.c), count(std::min(kChunk, logits.shape.pixels() - first)), memory(scratch) {
    read(logits, first, z(0));
    read(targets, first, t(0));
    float largest[kChunk], total[kChunk] = {};
    std::copy_n(z(0), kChunk, largest);
    for_each([&](int i) { labelled[i] = t(0)[i] < 0 || i >= count ? 0 : 1; });
    for (int c = 1; c < channels; ++c)
      for_each([&, row = z(c)](int i) { largest[i] = row[i] > largest[i] ? row[i] : largest[i]; });
    for (int c = 0; c < channels; ++c)
      for_each(
          [&, from = z(c), to = p(c)](int i) { total[i] += to[i] = exp_of_minus(largest[i] - from[i]); });
    for_each([&](int i) {
      log_total[i] = largest[i] + log_from_one_up(total[i]);
      total[i] = labelled[i] / total[i];
    });
    for (int c = 0; c < channels; ++c) {
      for_each([&, ps = p(c), ts = t(c)](int i) {
        ps[i] *= total[i];
        ts[i] *= labelled[i];
      });
    }
  }

  GYRUS_HD void add_to(PixelSums* by_channel) const {
    for (int c = 0; c < channels; ++c) {
      const float *const zs = z(c), *const ts = t(c), *const ps = p(c);
      float pixels = 0, cross_entropy = 0, overlap = 0, mass = 0;
#pragma omp simd reduction(+ : pixels, cross_entropy, overlap, mass)
      for (int i = 0; i < kChunk; ++i) {
        pixels += labelled[i];
        cross_entropy += ts[i] * (log_total[i] - zs[i]);
        overlap += ps[i] * ts[i];
        mass += ps[i] + ts[i];
      }
      by_channel[c] += {pixels, cross_entropy, overlap, mass};
    }
  }

  GYRUS_HD void write_gradient(const portable::SoftmaxDiceTotals& batch, float scale, const View<T>& dlogits,
                               int first) const {
    float sum_of_t[kChunk] = {}, sum_of_pa[kChunk] = {};
    for (int c = 0; c < channels; ++c) {
      for_each([&, a = batch.dice_gradient(c), ts = t(c), ps = p(c)](int i) {
        sum_of_t[i] += ts[i];
        sum_of_pa[i] += ps[i] * a(ts[i]);
      });
    }
    const float share = batch.pixel_share();
    for (int c = 0; c < channels; ++c) {
      for_each([&, a = batch.dice_gradient(c), ts = t(c), ps = p(c), dz = z(c)](int i) {
        dz[i] = scale * ((ps[i] * sum_of_t[i] - ts[i]) * share + ps[i] * (a(ts[i]) - sum_of_pa[i]));
      });
    }
    for (int pixel = 0; pixel < count; pixel += W) {
      for (int c = 0; c < channels; c += W) {
        const int lanes = std::min(W, channels - c);
        const auto pixels = transposed<W>(
            [&] GYRUS_BODY(int i) { return portable::load<W>(z(c + std::min(i, lanes - 1)) + pixel); });
        for (int i = 0; i < std::min(W, count - pixel); ++i)
          store_first(dlogits.address(first + pixel + i, c), pixels[i], lanes);
      }
    }
  }

 private:
  template <class Body>
  GYRUS_HD static void for_each(const Body& body) {
#pragma omp simd
    for (int i = 0; i < kChunk; ++i) body(i);
  }

  // Transposes squares of W pixels by W channels. Past the end of the tensor, its last pixel is repeated.
  template <class Value>
  GYRUS_HD void read(const View<Value> tensor, int first, float* rows) const {
    const int last = first + count - 1;
    for (int pixel = 0; pixel < kChunk; pixel += W) {
      for (int c = 0; c < channels; c += W) {
        const int lanes = std::min(W, channels - c);
        const auto by_channel = transposed<W>([&] GYRUS_BODY(int i) {
          return load_first<W>(tensor.address(std::min(first + pixel + i, last), c), lanes);
        });
        for (int i = 0; i < lanes; ++i)
          portable::store(rows + (c + i) * kRowsPerChannel * kChunk + pixel, by_channel[i]);
      }
    }
  }
};

template <class T>
class PixelSoftmax {
 public:
  PixelSoftmax(const Call& call, int threads)
      : logits_(call.inputs[0]),
        targets_(call.inputs[1]),
        threads_(threads),
        chunks_(divide_up(logits_.shape.pixels(), kChunk)),
        parts_(std::min(chunks_, kMostParts)),
        part_pitch_(round_up(logits_.shape.c, 4)) {}  // no two threads share a cache line

  std::size_t workspace_bytes() const {
    return parts_ * part_pitch_ * sizeof(PixelSums) + scratch().size() * sizeof(float);
  }

  void run(const Call& call) const {
    const int channels = logits_.shape.c;
    auto* const sums =
        static_cast<PixelSums*>(call.workspace);  // (part, channel); the totals end up in part 0
    std::fill_n(sums, parts_ * part_pitch_, PixelSums{});
    auto* const memory = reinterpret_cast<float*>(sums + parts_ * part_pitch_);

    for_each_chunk(memory, [&] GYRUS_BODY(const auto& chunk, int part, int) {
      chunk.add_to(sums + part * part_pitch_);
    });
    for (int part = 1; part < parts_; ++part) {
      for (int c = 0; c < channels; ++c) sums[c] += sums[part * part_pitch_ + c];
    }
    const portable::SoftmaxDiceTotals batch{sums, channels, call.as<op::SoftmaxPixelLoss>().dice_weight};
    *call.outputs[0].as<float>() = batch.loss();

    const float scale = portable::GradientScale(call.inputs.at(2))(1);
    const View<T> dlogits(call.outputs[1]);
    for_each_chunk(memory, [&] GYRUS_BODY(const auto& chunk, int, int first) {
      chunk.write_gradient(batch, scale, dlogits, first);
    });
  }

 private:
  static constexpr int kMostParts = 64;

  ThreadScratch scratch() const { return {kRowsPerChannel * kChunk * logits_.shape.c, threads_}; }

  // visit(chunk, part, first pixel)
  template <class Visit>
  void for_each_chunk(float* memory, const Visit& visit) const {
    Tasks parts(parts_, threads_);
#pragma omp parallel num_threads(threads_)
    parts.share([&](int part) {
      float* const own = scratch().own(memory);
      with_best_vectors<T>([&] GYRUS_BODY(auto width) {
        for (int i = chunks_ * part / parts_; i < chunks_ * (part + 1) / parts_; ++i)
          visit(Chunk<T, width>(logits_, targets_, i * kChunk, own), part, i * kChunk);
      });
    });
  }

  View<T> logits_;
  View<float> targets_;
  int threads_, chunks_, parts_, part_pitch_;
};

Kernel prepare(const Call& call, Context&) {
  return with_type_of(call, [&]<class T>() { return kernel_of<PixelSoftmax<T>>(call); });
}

const bool registered = Kernels::add({.op = op::SoftmaxPixelLoss::kName,
                                      .name = "rows",
                                      .accepts = [](const Call& call) { return !call.has_epilogue(); },
                                      .prepare = prepare,
                                      .priority = 1,
                                      .precisions = fp32_and_bf16()});

}  // namespace
}  // namespace gyrus::cpu
