#include "apps/engine/explain.h"

#include <algorithm>

#include "base/json_file.h"
#include "diagnostics/profiling/step_text.h"
#include "diagnostics/profiling/timing.h"
#include "eval/reports/table.h"

namespace gyrus {
namespace {

constexpr double kMegabyte = 1 << 20;

// Of one kernel, or of several together.
struct Figures {
  Cost cost;
  double seconds = 0;
  double least_seconds = 0;  // that the roofline allows

  Figures& operator+=(const Figures& other) {
    cost += other.cost;
    seconds += other.seconds;
    least_seconds += other.least_seconds;
    return *this;
  }
  double roofline_share() const { return least_seconds / seconds; }
};

struct KernelRow {
  CallText call;
  Kernel kernel;
  Figures figures;
  std::size_t live_bytes;
};

// One op in one implementation.
struct OpRow {
  KernelName name;
  Figures figures;
};

struct Profile {
  Roofline roofline;
  std::vector<KernelRow> kernels;
  std::vector<OpRow> ops;  // the slowest first
  Figures total;
  std::size_t arena_bytes, peak_bytes;
};

Profile measure(const ChosenWorkload& chosen, int steps) {
  const auto run = chosen.start_checked();
  Program& program = run->program();
  Profile profile{.roofline = measure_roofline(program.device(), chosen.compute.precision),
                  .arena_bytes = program.arena_bytes(),
                  .peak_bytes = run->peak_bytes()};
  run->run();  // touches the memory, and lets the libraries load their code
  const std::vector<double> seconds = time_steps(program, steps);
  const std::vector<std::size_t> live = live_bytes(program);

  for (std::size_t i = 0; i < seconds.size(); ++i) {
    const Step& step = program.steps()[i];
    const Cost cost = cost_of(*step.node);
    const Figures figures{cost, seconds[i], profile.roofline.least_seconds(cost)};
    profile.kernels.push_back({describe(*step.node), step.kernel, figures, live[i]});
    const KernelName name{std::string(step.node->op), implementation_of(step.kernel)};
    const auto found = std::ranges::find(profile.ops, name, &OpRow::name);
    (found != profile.ops.end() ? *found : profile.ops.emplace_back(OpRow{name})).figures += figures;
    profile.total += figures;
  }
  std::ranges::stable_sort(profile.ops, std::greater(), [](const OpRow& row) { return row.figures.seconds; });
  return profile;
}

std::vector<Cell> cells(std::vector<Cell> before, const Figures& figures, const std::vector<Cell>& after) {
  const Cost& cost = figures.cost;
  const auto giga = [](double count) { return count > 0 ? count / 1e9 : NAN; };
  before.insert(before.end(), {{giga(cost.flops), 3},
                               {cost.bytes / kMegabyte, 1},
                               {figures.seconds * 1e3, 3},
                               {giga(cost.flops / figures.seconds), 0},
                               {giga(cost.bytes / figures.seconds), 1},
                               {100 * figures.roofline_share(), 0}});
  before.insert(before.end(), after.begin(), after.end());
  return before;
}

void print_tables(const ChosenWorkload& chosen, const Profile& profile) {
  Table kernels(
      {"#", "Op", "Fused", "Kernel", "GFLOP", "MB", "ms", "GFLOP/s", "GB/s", "Roof %", "Live MB", "Shapes"});
  int index = 0;
  for (const KernelRow& row : profile.kernels) {
    kernels.add_row(cells({index++, row.call.op, row.call.fused, implementation_of(row.kernel)}, row.figures,
                          {{row.live_bytes / kMegabyte, 0}, row.call.shapes}));
  }
  Table ops({"Op", "Kernel", "Launches", "GFLOP", "MB", "ms", "GFLOP/s", "GB/s", "Roof %", "Step %"});
  const auto add = [&](const KernelName& name, const Figures& figures) {
    ops.add_row(cells({name.op, name.name, figures.cost.launches}, figures,
                      {{100 * figures.seconds / profile.total.seconds, 1}}));
  };
  for (const OpRow& row : profile.ops) add(row.name, row.figures);
  add({"total", ""}, profile.total);

  fmt::print("{}\n\n{}\n{}\n", chosen.heading(), kernels.text(), ops.text());
  fmt::print("{} launches move at least {:.0f} MB and take {:.1f} ms, one after another: {:.1f} samples/s.\n",
             profile.total.cost.launches, profile.total.cost.bytes / kMegabyte, profile.total.seconds * 1e3,
             chosen.batch / profile.total.seconds);
  fmt::print("Memory: {} MB, of which {} are activations and workspaces.\n", profile.peak_bytes >> 20,
             profile.arena_bytes >> 20);
  fmt::print("{}\n", to_string(profile.roofline));
}

OrderedJson with_figures(OrderedJson json, const Figures& figures) {
  json.update({{"launches", figures.cost.launches},
               {"flops", figures.cost.flops},
               {"bytes", figures.cost.bytes},
               {"ms", figures.seconds * 1e3},
               {"roofline_share", figures.roofline_share()}});
  return json;
}

OrderedJson to_json(const KernelRow& row) {
  return with_figures({{"op", row.call.op},
                       {"shapes", row.call.shapes},
                       {"fused", row.call.fused},
                       {"kernel", implementation_of(row.kernel)},
                       {"engine", row.kernel.engine},
                       {"stream", row.kernel.stream == Stream::kMain ? "main" : "side"},
                       {"workspace_bytes", row.kernel.workspace_bytes},
                       {"live_bytes", row.live_bytes}},
                      row.figures);
}

OrderedJson to_json(const ChosenWorkload& chosen, const Profile& profile) {
  auto json = chosen.described<OrderedJson>();
  json.update(
      {{"roofline",
        {{"flops_per_s", profile.roofline.flops_per_s}, {"bytes_per_s", profile.roofline.bytes_per_s}}},
       {"peak_bytes", profile.peak_bytes},
       {"arena_bytes", profile.arena_bytes},
       {"total", with_figures(OrderedJson::object(), profile.total)}});
  for (const OpRow& row : profile.ops)
    json["ops"].push_back(with_figures({{"op", row.name.op}, {"kernel", row.name.name}}, row.figures));
  for (const KernelRow& row : profile.kernels) json["kernels"].push_back(to_json(row));
  return json;
}

// The Trace Event format: a slice for each kernel, laid end to end, and a counter for the memory.
OrderedJson trace_of(const Profile& profile) {
  OrderedJson events;
  double start = 0;
  for (const KernelRow& row : profile.kernels) {
    const double microseconds = row.figures.seconds * 1e6;
    events.push_back({{"name", row.call.op},
                      {"ph", "X"},
                      {"ts", start},
                      {"dur", microseconds},
                      {"pid", 1},
                      {"tid", 1 + static_cast<int>(row.kernel.stream)},
                      {"args", to_json(row)}});
    events.push_back({{"name", "arena"},
                      {"ph", "C"},
                      {"ts", start},
                      {"pid", 1},
                      {"args", {{"MB in use", row.live_bytes / kMegabyte}}}});
    start += microseconds;
  }
  return {{"displayTimeUnit", "ms"}, {"traceEvents", events}};
}

}  // namespace

int run_explain(const ExplainOptions& options) {
  if (!options.trace.empty())
    refuse_other_kind(options.trace, "{\n  \"displayTimeUnit\"", "an earlier trace");
  const ChosenWorkload chosen(options);
  if (options.dot) {
    fmt::print("{}", dot_graph(chosen.plan(chosen.compute.fusion)->program()));
    return 0;
  }
  const Profile profile = measure(chosen, options.steps);
  options.json ? fmt::print("{}", json_text(to_json(chosen, profile))) : print_tables(chosen, profile);
  if (!options.trace.empty()) write_file(options.trace, json_text(trace_of(profile)));
  return 0;
}

}  // namespace gyrus
