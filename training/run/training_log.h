#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "eval/reports/report.h"
#include "optim/training_loop.h"

namespace gyrus {

inline constexpr const char* kLogFile = "log.csv";

// One model's log. Steps and seconds are counted on through its phases.
struct TrainingLog {
  struct Row {
    std::string phase;
    LogEntry entry;
    double seconds;
  };
  std::vector<Row> rows;

  int steps() const { return rows.empty() ? 0 : rows.back().entry.step; }
  double seconds() const { return rows.empty() ? 0 : rows.back().seconds; }

  // Adds the log of a finished model's folder.
  TrainingLog& append(const Path& folder);

  std::string csv() const;
  // Training and validation loss for each phase.
  LineChart chart(const std::string& title) const;
};

}  // namespace gyrus
