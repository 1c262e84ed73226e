#include "kernels/cpu/conv/slabs/planes.h"

#include <functional>

namespace gyrus::cpu::slabs {
namespace {

// A column of the planes is made from kSlices slices of each of kSlabs slabs.
template <class T, int W, int kSlabs, int kSlices>
class PlaneFiller {
 public:
  GYRUS_HD PlaneFiller(const Layout& layout, const Source& source, const Planes& planes)
      : layout_(layout),
        source_(source),
        planes_(planes),
        volume_(layout.volume(source.tensor.shape)),
        point_step_(planes.offset(layout.phases(), 0, 0)) {}

  GYRUS_HD void fill(Block block, float* target) const {
    const Axis &row = layout_.row, &column = layout_.column;
    const int first_row = block.first_row - row.before(), rows = row.before() + block.rows + row.after();
    for (int slice = 0; slice < layout_.planes() / layout_.phases(); slice += kPlanes) {
      const Slabs slabs = find_slabs(block.slab, slice);
      for (int y = 0; y < rows; ++y) {
        for (int phase = 0; phase < row.source_step; ++phase) {
          const int plane = slice * layout_.phases() + phase * column.source_step;
          fill_row(slabs, (first_row + y) * row.source_step + phase,
                   target + planes_.offset(plane, 0, 1 + y * layout_.length));
        }
      }
    }
    // The first column is padding. The last ones only must not hold denormal numbers, which are slow.
    const int used = layout_.columns(block.rows);
    for (int strip = 0; strip < planes_.count * planes_.strips; ++strip) {
      float* const start = target + planes_.offset(0, strip, 0);
      std::fill_n(start, kColumnWords, 0.0F);
      std::fill_n(start + used * kColumnWords, Planes::kSlack * kColumnWords, 0.0F);
    }
  }

 private:
  static constexpr int kPlanes = kSlices == 1 ? 1 : kPoints;
  static constexpr int kColumnWords = W * kSlabs / kPerWord<T>;

  struct Slab {
    int sample, first_slice;
    unsigned inside;  // a bit for each slice that is in the tensor, and not in its padding
  };
  using Slabs = std::array<Slab, kSlabs>;
  using Points = std::array<Pack<W>, kPlanes>;

  GYRUS_HD Slabs find_slabs(int first, int slice) const {
    const Axis& axis = layout_.slab;
    Slabs slabs{};  // the partner of an odd last slab stays empty
    for (int i = 0; i < kSlabs && first + i < layout_.slabs(); ++i) {
      Slab& slab = slabs[i];
      slab.sample = (first + i) / axis.side;
      slab.first_slice = (first + i) % axis.side * axis.source_step + axis.taps[0].source + slice;
      for (int z = 0; z < kSlices; ++z)
        slab.inside |= (slab.first_slice + z >= 0 && slab.first_slice + z < volume_.slices ? 1U : 0U) << z;
    }
    return slabs;
  }

  // The source's row y, for each strip and for each phase of its columns.
  GYRUS_HD void fill_row(const Slabs& slabs, int y, float* target) const {
    const int step = layout_.column.source_step;
    for (int done = 0; done < source_.channels; done += W) {
      const int channel = source_.first_channel + done, count = std::min(W, source_.channels - done);
      for (int x = 0; x < step; ++x) {
        float* const start = target + planes_.offset(x, done / W, 0);
        const int columns = y >= 0 && y < volume_.rows ? (volume_.columns - x + step - 1) >> (step - 1) : 0;
        if (source_.norm) {
          std::array<NormAndActivation<W, T>, kSlabs> maps;
          for (int i = 0; i < kSlabs; ++i)
            maps[i] = source_.norm.of_sample<W, T>(slabs[i].sample, channel, count);
          copy(slabs, {y, x, columns, channel, count}, maps, start);
        } else {
          copy(slabs, {y, x, columns, channel, count}, std::array<std::identity, kSlabs>(), start);
        }
        for (int i = columns; i < layout_.length; ++i) store({}, start + i * kColumnWords, point_step_);
      }
    }
  }

  struct Run {
    int y, x, columns, channel, count;
  };

  template <class Maps>
  GYRUS_HD void copy(const Slabs slabs, Run run, const Maps& maps, float* target) const {
    // Copies, which no store can change, stay in registers.
    const T* const data = source_.tensor.as<T>();
    const std::int64_t pitch = source_.tensor.pitch, slice_step = volume_.slice_step * pitch;
    const std::int64_t column_step = layout_.column.source_step * pitch, point_step = point_step_;
    std::array<std::int64_t, kSlabs> starts;
    for (int i = 0; i < kSlabs; ++i)
      starts[i] = (volume_.pixel(slabs[i].sample, slabs[i].first_slice, run.y) + run.x) * pitch + run.channel;

    for (int column = 0; column < run.columns; ++column, target += kColumnWords) {
      std::array<Points, kSlabs> points;
      GYRUS_UNROLL for (int i = 0; i < kSlabs; ++i) {
        std::array<Pack<W>, kSlices> values;
        GYRUS_UNROLL for (int z = 0; z < kSlices; ++z) {
          values[z] = 0;
          if ((slabs[i].inside >> z & 1) != 0)
            values[z] = maps[i](load_first<W>(data + (starts[i] + z * slice_step), run.count));
        }
        points[i] = transformed(values);
        starts[i] += column_step;
      }
      store(points, target, point_step);
    }
  }

  GYRUS_HD static Points transformed(const std::array<Pack<W>, kSlices>& values) {
    if constexpr (kSlices == kPoints) {
      return winograd_1d::transform_input(values);
    } else if constexpr (kSlices == kOutputs) {
      return winograd_1d::transform_output_gradient(values);
    } else {
      return values;
    }
  }

  GYRUS_HD static void store(const std::array<Points, kSlabs>& points, float* target,
                             std::int64_t point_step) {
    GYRUS_UNROLL for (int i = 0; i < kPlanes; ++i) {
      if constexpr (kSlabs == 2) {
        portable::store(target + i * point_step, pair_up(points[0][i], points[1][i]));
      } else {
        portable::store(reinterpret_cast<T*>(target + i * point_step), points[0][i]);
      }
    }
  }

  const Layout& layout_;
  const Source& source_;
  const Planes& planes_;
  Volume volume_;
  std::int64_t point_step_;
};

template <class T, int kSlabs>
void fill(const Layout& layout, const Source& source, Block block, const Planes& planes, float* target) {
  const auto from_slices = [&]<int kSlices>(Width<kSlices>) {
    with_best_vectors<T>([&] GYRUS_BODY(auto width) {
      PlaneFiller<T, width, kSlabs, kSlices>(layout, source, planes).fill(block, target);
    });
  };
  if (layout.transform == Transform::kInput) return from_slices(Width<kPoints>());
  if (layout.transform == Transform::kOutputGradient) return from_slices(Width<kOutputs>());
  from_slices(Width<1>());
}

}  // namespace

void fill_planes(const Layout& layout, const Source& source, Block block, const Planes& planes,
                 float* target) {
#ifdef __x86_64__
  if (source.tensor.type == DType::kBF16) {
    const bool pairs_slabs = planes.column_words == kWidestVector;
    return (pairs_slabs ? fill<BFloat16, 2> : fill<BFloat16, 1>)(layout, source, block, planes, target);
  }
#endif
  fill<float, 1>(layout, source, block, planes, target);
}

}  // namespace gyrus::cpu::slabs
