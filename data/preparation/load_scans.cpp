#include "data/preparation/load_scans.h"

#include <cmath>
#include <mutex>

#include "base/error.h"
#include "base/memory.h"
#include "data/cache/scan_cache.h"
#include "data/parallel.h"

namespace gyrus {
namespace {

constexpr std::size_t kSample = 8;

// Judges from the scans so far whether all of them will fit.
class Forecast {
 public:
  Forecast(std::size_t cases, const std::optional<CacheFolder>& cache) : cases_(cases), cache_(cache) {}

  void add(const Scan& scan) {
    if (scan.labels.empty()) return;
    const std::lock_guard lock(mutex_);
    held_ += static_cast<double>(scan.bytes());
    const double each = held_ / static_cast<double>(++count_);
    // The first few may be unusually large.
    const double at_least =
        held_ + each * static_cast<double>(cases_ - count_) * (count_ < kSample ? 0.5 : 1);
    // Memory is measured each time, since other ranks and jobs may be filling it too.
    const double room = cache_ ? static_cast<double>(cache_->capacity())
                               : kShareOfMemory * (held_ + static_cast<double>(available_memory()));
    if (at_least > room) refuse(each, room);
  }

 private:
  static constexpr double kShareOfMemory = 0.8;  // the rest is for steps, scoring and edited labels

  [[noreturn]] void refuse(double each, double room) const {
    const double needed = each * static_cast<double>(cases_) / 1e9;
    const std::string sizes =
        fmt::format("the {} cases need about {:.3g} GB, and there is room for {:.3g} GB, or {} cases", cases_,
                    needed, room / 1e9, std::floor(0.95 * room / each));
    constexpr const char* kSmaller = "choose fewer cases with --cases, or a coarser --spacing";
    if (!cache_)
      throw InputError("too little memory: {}. Add --cache DIR to keep them on disk, or {}", sizes, kSmaller);
    if (cache_->capacity() < cache_->limit()) {
      throw InputError("--cache {}: its disk is too small: {}. Use another, or {}", cache_->path().string(),
                       sizes, kSmaller);
    }
    throw InputError("--cache-limit is too low: {}. Raise it to {:g}, or {}", sizes, std::ceil(1.2 * needed),
                     kSmaller);
  }

  std::size_t cases_;
  const std::optional<CacheFolder>& cache_;
  std::mutex mutex_;
  std::size_t count_ = 0;
  double held_ = 0;
};

// Tries a few cases first, so that a command that is refused has cost other runs none of their entries.
void require_room(const std::optional<CacheFolder>& cache, const std::vector<Case>& cases,
                  const Preprocessing& preprocessing, const std::optional<LabelScheme>& scheme) {
  Forecast forecast(cases.size(), cache);
  const std::size_t count = std::min(cases.size(), kSample);
  parallel_for(count, [&](int i) {
    Findings reported_later;
    forecast.add(load_cached_scan(cache->without_eviction(), cases[i * cases.size() / count], preprocessing,
                                  scheme, reported_later));
  });
}

}  // namespace

std::vector<Scan> load_scans(const std::vector<Case>& cases, const Preprocessing& preprocessing,
                             const std::optional<LabelScheme>& scheme,
                             const std::optional<CacheFolder>& cache) {
  if (cache) require_room(cache, cases, preprocessing, scheme);
  std::vector<Scan> scans(cases.size());
  std::vector<Findings> findings(cases.size());
  Forecast forecast(cases.size(), cache);
  parallel_with_progress("loading", cases.size(), [&](int i) {
    scans[i] = cache ? load_cached_scan(*cache, cases[i], preprocessing, scheme, findings[i])
                     : load_scan(cases[i], preprocessing, scheme, findings[i]);
    forecast.add(scans[i]);
  });
  if (cache) cache->trim();
  Findings all;
  for (const Findings& found : findings) all.add(found);
  all.raise();
  return scans;
}

}  // namespace gyrus
