#include "data/findings.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

void append_new(std::vector<std::string>& lines, const std::vector<std::string>& more) {
  constexpr std::size_t kRecent = 16;
  for (const std::string& line : more) {
    const auto recent = lines.end() - std::min(lines.size(), kRecent);
    if (std::find(recent, lines.end(), line) == lines.end()) lines.push_back(line);
  }
}

}  // namespace

bool Findings::attempt(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const InputError& error) {
    add({.problems = {error.what()}});
    return false;
  }
}

void Findings::add(const Findings& other) {
  append_new(problems, other.problems);
  append_new(warnings, other.warnings);
}

void Findings::raise() const {
  for (const std::string& warning : warnings) warn("{}", warning);
  if (problems.size() == 1) throw InputError("{}", problems[0]);
  if (!problems.empty()) throw InputError("{} problems:\n  {}", problems.size(), join(problems, "\n  "));
}

}  // namespace gyrus
