#include "training/run/checkpoint.h"

#include <cstdlib>

#include "base/json_file.h"

namespace gyrus {
namespace {

constexpr int kFormat = 1;

// Arrays whose names begin so. The rest are the latest weights.
constexpr std::string_view kSettled = "checkpoint/settled/", kBest = "checkpoint/best/",
                           kFirstMoments = "checkpoint/first_moments/",
                           kSecondMoments = "checkpoint/second_moments/";

void put(Arrays& all, std::string_view prefix, Arrays& part) {
  for (auto& [name, array] : part) all[std::string(prefix) + name] = std::move(array);
}

Arrays take(Arrays& all, std::string_view prefix) {
  Arrays part;
  for (auto entry = all.lower_bound(std::string(prefix));
       entry != all.end() && entry->first.starts_with(prefix); entry = all.erase(entry)) {
    part[entry->first.substr(prefix.size())] = std::move(entry->second);
  }
  return part;
}

// As text, since JSON has no number for a validation loss that is not finite.
std::string to_text(std::optional<double> loss) { return loss ? fmt::format("{}", *loss) : ""; }

std::optional<double> to_loss(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(std::strtod(text.c_str(), nullptr));
}

OrderedJson describe(const Snapshot& snapshot) {
  const LoopState& loop = snapshot.loop;
  const op::LossScale& scale = snapshot.adam.loss_scale;
  return {{"step", loop.step},
          {"logged_step", loop.logged_step},
          {"unlogged_loss", loop.unlogged_loss},
          {"rate", snapshot.adam.rate},
          {"best_loss", to_text(loop.best_loss)},
          {"best_step", loop.best_step},
          {"checks_waited", loop.checks_waited},
          {"scale_doublings", scale.doublings},
          {"scale_steady_steps", scale.steady_steps},
          {"skipped_steps", scale.skipped_steps}};
}

Snapshot parse_snapshot(const OrderedJson& json, Arrays arrays) {
  Snapshot snapshot;
  snapshot.loop = {
      json.at("step"),      json.at("logged_step"),   json.at("unlogged_loss"), to_loss(json.at("best_loss")),
      json.at("best_step"), json.at("checks_waited"), take(arrays, kBest)};
  snapshot.adam = {json.at("step"),
                   json.at("rate"),
                   {json.at("scale_doublings"), json.at("scale_steady_steps"), json.at("skipped_steps")},
                   take(arrays, kFirstMoments),
                   take(arrays, kSecondMoments)};
  snapshot.weights = std::move(arrays);
  return snapshot;
}

Checkpoint parse_checkpoint(const OrderedJson& json, Arrays arrays) {
  Checkpoint checkpoint{json.at("run"), json.at("file"), json.at("folder")};
  for (const OrderedJson& phase : json.at("finished_phases"))
    checkpoint.finished_phases.push_back({phase.at("steps"), phase.at("kept_step")});
  for (const OrderedJson& row : json.at("log"))
    checkpoint.training_log.rows.push_back(
        {row.at(0), {row.at(1), row.at(3), row.at(4), to_loss(row.at(5))}, row.at(2)});
  if (json.contains("open_phase")) {
    checkpoint.settled_weights = take(arrays, kSettled);
    checkpoint.open_phase = parse_snapshot(json.at("open_phase"), std::move(arrays));
  } else {
    checkpoint.settled_weights = std::move(arrays);
  }
  return checkpoint;
}

}  // namespace

int Checkpoint::steps() const {
  int total = open_phase ? open_phase->loop.step : 0;
  for (const TrainingOutcome& phase : finished_phases) total += phase.steps;
  return total;
}

ModelFile to_file(Checkpoint checkpoint, const Model& start, int earlier_steps) {
  OrderedJson json{{"format", kFormat},
                   {"run", checkpoint.run},
                   {"file", checkpoint.file},
                   {"folder", checkpoint.folder},
                   {"finished_phases", OrderedJson::array()},
                   {"log", OrderedJson::array()}};
  for (const TrainingOutcome& phase : checkpoint.finished_phases)
    json["finished_phases"].push_back({{"steps", phase.steps}, {"kept_step", phase.kept_step}});
  for (const auto& [phase, entry, seconds] : checkpoint.training_log.rows)
    json["log"].push_back(
        {phase, entry.step, seconds, entry.loss, entry.rate, to_text(entry.validation_loss)});

  ModelFile file{.step = earlier_steps + checkpoint.steps()};
  if (std::optional<Snapshot>& open = checkpoint.open_phase) {
    json["open_phase"] = describe(*open);
    file.arrays = std::move(open->weights);
    put(file.arrays, kSettled, checkpoint.settled_weights);
    put(file.arrays, kBest, open->loop.best_weights);
    put(file.arrays, kFirstMoments, open->adam.first_moments);
    put(file.arrays, kSecondMoments, open->adam.second_moments);
  } else {
    file.arrays = std::move(checkpoint.settled_weights);
  }
  file.arrays.insert(start.arrays.begin(), start.arrays.end());

  auto description = OrderedJson::parse(describe_as_json(start.spec));
  description["checkpoint"] = std::move(json);
  file.description = description.dump();
  return file;
}

Checkpoint to_checkpoint(const Path& path, ModelFile file) {
  try {
    const OrderedJson json = OrderedJson::parse(file.description).at("checkpoint");
    if (const int format = json.at("format"); format > kFormat) {
      throw InputError("{}: has checkpoint format {}, newer than the {} that this Gyrus reads; update Gyrus",
                       path.string(), format, kFormat);
    }
    return parse_checkpoint(json, std::move(file.arrays));
  } catch (const OrderedJson::exception&) {
    throw InputError("{}: is a Gyrus file, but not a checkpoint", path.string());
  }
}

}  // namespace gyrus
