#include "data/cache/scan_cache.h"

#include <xxhash.h>

#include <fstream>

#include "base/error.h"
#include "data/images/formats.h"
#include "data/preparation/raw_steps.h"

namespace gyrus {
namespace {

// Raise it with any change to Fields, or to what load_scan makes of a file.
constexpr int kRevision = 4;

// An entry is these, then each channel's hash, the voxels, labels, slices and warnings.
struct Fields {
  Affine to_world;
  Box source_box;
  Index3 size;
  Spacing spacing;
  int channels;
  std::uint32_t checksum;
  std::array<bool, 3> thick;
  bool has_skull;
  std::array<char, 4> padding{};
};
static_assert(sizeof(Fields) % 8 == 0, "the voxels must be aligned");

class KeyMaker {
 public:
  KeyMaker() { XXH3_128bits_reset(state_.get()); }

  template <class... Values>
  void add(const Values&... values) {
    (add_bytes(fmt::format("{}{}", values, '\0')), ...);
  }
  void add_image(const Path& path) {
    for (const Path& file : files_of_image(path)) add_file(file);
  }
  CacheKey key() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
    return {hash.high64, hash.low64};
  }

  void add_file(const Path& path) {
    std::ifstream file(path, std::ios::binary);
    std::string block(1 << 16, '\0');
    std::size_t size = 0;
    while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
      add_bytes(std::string_view(block).substr(0, file.gcount()));
      size += file.gcount();
    }
    if (!file.eof()) throw InputError("{}: cannot be read", path.string());
    add(size);
  }

 private:
  void add_bytes(std::string_view bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }

  std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state_{XXH3_createState(), XXH3_freeState};
};

void add_slice_notes(KeyMaker& maker, const SliceNotes& notes) {
  maker.add("slices", notes.base, notes.tumour.has_value(), notes.trusts_mask);
  for (const SliceRange& range : notes.tumour.value_or(std::vector<SliceRange>()))
    maker.add("tumour", range.first, range.last);
  for (const SliceRange& range : notes.drawn) maker.add("drawn", range.first, range.last);
}

// Warnings name the case and its files, so a scan that has some is stored under a key that holds those names.
struct Keys {
  CacheKey of_content, with_names;

  bool operator==(const Keys&) const = default;
};

// Nothing if the case has a problem that needs no reading to see. load_scan will name it.
std::optional<Keys> keys_of(const Case& scan_case, const Preprocessing& preprocessing,
                            const std::optional<LabelScheme>& scheme) {
  KeyMaker maker;
  maker.add(GYRUS_VERSION, kRevision, scheme ? scheme->text() : "", scheme && scheme->is_tumour,
            name(preprocessing.anatomy), preprocessing.upsamples_thick_slices, preprocessing.takes_subsets);
  if (const auto& mm = preprocessing.spacing) maker.add("spacing", (*mm)[0], (*mm)[1], (*mm)[2]);
  if (scheme && !scan_case.mask_problems.empty()) return std::nullopt;
  try {
    for (const auto& [channel, normalisation, window] : preprocessing.channels) {
      const auto image = scan_case.images.find(channel);
      if (image == scan_case.images.end() && preprocessing.takes_subsets) {
        maker.add("no", channel);
        continue;
      }
      if (image == scan_case.images.end() || !image->second.problems.empty()) return std::nullopt;
      maker.add(channel, image->second.frame, image->second.frames);
      maker.add(name(normalisation), window.low, window.high, window.mean, window.deviation);
      const auto& source = image->second.source;
      if (source && source->files().empty()) return std::nullopt;
      if (source) std::ranges::for_each(source->files(), [&](const Path& file) { maker.add_file(file); });
      if (!source) maker.add_image(image->second.path);
    }
    if (scan_case.raw) maker.add(scan_case.raw->always_registers, scan_case.raw->finder_identity);
    if (const std::optional<Path> brain = given_brain_mask(scan_case)) maker.add_image(*brain);
    if (scheme && scan_case.mask) maker.add_image(*scan_case.mask);
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (scheme && scan_case.slices) add_slice_notes(maker, *scan_case.slices);

  const CacheKey of_content = maker.key();
  maker.add(scan_case.id, scan_case.mask.value_or("").string(),
            scan_case.slices ? scan_case.slices->table.string() : "");
  for (const auto& entry : scan_case.images) maker.add(entry.second.path.string());
  return Keys{of_content, maker.key()};
}

SharedArray<std::byte> store(const CacheFolder& cache, const Keys& keys, const Scan& scan,
                             const Preprocessing& preprocessing, const std::vector<std::string>& warnings) {
  const Fields fields{scan.to_world, scan.source_box, scan.size,  scan.spacing,
                      scan.channels, scan.checksum,   scan.thick, scan.has_skull};
  std::vector<ImageHash> hashes;
  hashes.reserve(preprocessing.channels.size());
  for (const Channel& channel : preprocessing.channels)
    hashes.push_back(scan.hashes.contains(channel.name) ? scan.hashes.at(channel.name) : ImageHash());
  std::string lines;
  for (const std::string& warning : warnings) lines += warning + '\0';
  return cache.store(
      warnings.empty() ? keys.of_content : keys.with_names,
      {std::as_bytes(std::span(&fields, 1)), std::as_bytes(std::span(hashes)), std::as_bytes(scan.voxels),
       std::as_bytes(scan.labels), std::as_bytes(std::span(scan.slices)), std::as_bytes(std::span(lines))});
}

// All but the source's grid and file, and Scan::scratch_folder.
Scan unpack(const SharedArray<std::byte>& entry, const Preprocessing& preprocessing, Findings& findings) {
  std::size_t offset = 0;
  const auto take = [&]<class T>(T, std::size_t count) {
    if (count > (entry.size() - offset) / sizeof(T)) throw Error("a cached scan is shorter than it claims");
    return entry.part<T>(std::exchange(offset, offset + count * sizeof(T)), count);
  };
  const Fields fields = take(Fields(), 1)[0];
  Scan scan{.size = fields.size,
            .spacing = fields.spacing,
            .channels = fields.channels,
            .checksum = fields.checksum,
            .thick = fields.thick,
            .to_world = fields.to_world,
            .source_box = fields.source_box,
            .has_skull = fields.has_skull};
  for (const Channel& channel : preprocessing.channels) {
    if (const ImageHash hash = take(ImageHash(), 1)[0]; hash.in_world != 0) scan.hashes[channel.name] = hash;
  }
  scan.voxels = take(std::int16_t(), scan.grid().voxel_count() * scan.channels);
  scan.labels = take(std::uint8_t(), scan.grid().voxel_count());
  scan.slices = take(SliceLabel(), scan.size[2]).to_vector();
  std::string warning;
  for (const char letter : take(char(), entry.size() - offset)) {
    if (letter != '\0') warning += letter;
    if (letter == '\0') findings.warnings.push_back(std::exchange(warning, ""));
  }
  return scan;
}

}  // namespace

Scan load_cached_scan(const CacheFolder& cache, const Case& scan_case, const Preprocessing& preprocessing,
                      const std::optional<LabelScheme>& scheme, Findings& findings) {
  const std::optional<Keys> keys = keys_of(scan_case, preprocessing, scheme);
  if (!keys) return load_scan(scan_case, preprocessing, scheme, findings);

  auto entry = cache.find(keys->of_content);
  if (!entry) entry = cache.find(keys->with_names);
  if (!entry) {
    Findings found;
    const Scan made = load_scan(scan_case, preprocessing, scheme, found);
    if (keys_of(scan_case, preprocessing, scheme) != keys) {
      found.problems.push_back(
          fmt::format("{}: case {} changed while it was being read. Run again once it is complete",
                      scan_case.source.string(), scan_case.id));
    }
    if (!found.problems.empty()) {
      findings.add(found);
      return {};
    }
    entry = store(cache, *keys, made, preprocessing, found.warnings);
  }
  Scan scan = unpack(*entry, preprocessing, findings);
  const ImageFile& first = scan_case.images.at(scan.hashes.begin()->first);
  scan.source_file = first.path;
  scan.source = first.header().grid;
  scan.scratch_folder = cache.path();
  return scan;
}

}  // namespace gyrus
