#include "apps/command_line.h"

#include <algorithm>

#include "apps/command.h"
#include "apps/engine/plugins.h"
#include "base/json_file.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/device_choices.h"

namespace gyrus {
namespace {

// A run's config.json as an object of options. It records those that were not given as 0 or empty.
OrderedJson options_of_run(const OrderedJson& config, bool keeps_its_length) {
  OrderedJson options = config.at("inputs");
  for (const auto& item : config.at("settings").items()) {
    if (item.value() != "0" && !item.value().get<std::string>().empty()) options[item.key()] = item.value();
  }
  // What fits into --minutes depends on the machine, so the run is repeated by its steps.
  if (options.contains("minutes") && keeps_its_length) {
    options["schedule"] = OrderedJson{{"derived", config.at("derived")},
                                      {"schedule", config.value("schedule", OrderedJson::object())}}
                              .dump();
  }
  return options;
}

// A JSON object of options by their long names, or a run's config.json.
class JsonConfig : public CLI::Config {
 public:
  explicit JsonConfig(const CLI::App& app) : app_(app) {}

  std::string to_config(const CLI::App*, bool, bool, std::string) const override { return {}; }

  std::vector<CLI::ConfigItem> from_config(std::istream& file) const override {
    auto json = OrderedJson::parse(file);
    if (!json.is_object()) throw CLI::ConfigError("it must hold one JSON object, such as {\"steps\": 1000}");
    if (json.contains("settings"))
      json = options_of_run(json, !is_given("--minutes") && !is_given("--steps"));
    std::vector<CLI::ConfigItem> options;
    for (const auto& item : json.items()) {
      std::vector<std::string> values;
      for (const auto& value : item.value())
        values.push_back(value.is_string() ? value.get<std::string>() : value.dump());
      if (!values.empty() && !is_overruled(item.key())) options.push_back({{}, item.key(), values});
    }
    return options;
  }

 private:
  bool is_given(const std::string& name) const {
    const CLI::Option* option = app_.get_option_no_throw(name);
    return option != nullptr && option->count() > 0;
  }

  // By a rival on the command line, as --minutes is of --steps.
  bool is_overruled(const std::string& name) const {
    const CLI::Option* option = app_.get_option_no_throw("--" + name);
    if (option == nullptr && app_.get_option_no_throw(name) == nullptr)
      throw CLI::ConfigError(name + " is not an option");
    return option != nullptr && std::ranges::any_of(option->get_excludes(), [](const CLI::Option* rival) {
             return rival->count() > 0;
           });
  }

  const CLI::App& app_;
};

std::string overview() {
  std::string text =
      "Gyrus trains networks that segment brain tumours and other 3D medical images.\n\nUsage: gyrus COMMAND "
      "[OPTIONS]\n\n";
  for (const Command& command : commands())
    text += fmt::format("  {:<9} {}\n", command.name, command.summary);
  return text + "\nStart with `gyrus demo --out demo`. `gyrus COMMAND --help` lists a command's options.\n";
}

}  // namespace

CommandLine::CommandLine(const std::string& name, const std::string& summary, const std::string& example,
                         std::vector<std::string> arguments)
    : app_(summary, "gyrus " + name), arguments_(std::move(arguments)) {
  app_.footer("Example:\n  gyrus " + name + " " + example);
  app_.get_formatter()->column_width(34);
}

bool CommandLine::parse(DeviceOptions& device, std::uint64_t& seed) {
  group("Everywhere");
  option("--device", device.device, "auto, cpu, cuda or cuda:N");
  setting("--precision", device.precision, "auto is bf16 where the device has its instructions, else fp32")
      ->check(CLI::IsMember({"auto", "fp32", "bf16", "fp16"}));
  option("--threads", device.threads, "CPU threads; all by default")
      ->check(CLI::Range(1, 1024).description(""));
  flag("--fuse,!--no-fuse", device.fuse, "--no-fuse runs the graph as it was recorded");
  option("--kernel", device.kernels, "Run an op with this implementation; may be repeated")
      ->type_name("OP=NAME")
      ->allow_extra_args(false);
  // load_plugins() has dealt with these. A plugin is code, so a --config file may not name one.
  app_.add_option("--plugin")
      ->description("Load kernels or networks from a shared library; may be repeated")
      ->type_name("FILE.so")
      ->take_all()
      ->configurable(false)
      ->group(group_);
  flag("--deterministic", device.deterministic, "Equal bits from run to run on a GPU, as on the CPU always");
  flag("--autotune,!--no-autotune", device.autotune,
       "--no-autotune takes the first GPU kernel that is right");
  setting("--seed", seed, "Seeds everything that is random");
  const CLI::Option* config =
      app_.set_config("--config", "", "Options from a JSON file; the command line wins")->group(group_);
  app_.config_formatter(std::make_shared<JsonConfig>(app_));
  app_.allow_config_extras(CLI::config_extras_mode::error);

  try {
    std::ranges::reverse(arguments_);
    app_.parse(arguments_);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app_.help());
    return false;
  } catch (const CLI::ConfigError& error) {
    throw InputError("{}: {}. Its names are the long options of `{} --help`", config->as<std::string>(),
                     error.what(), app_.get_name());
  } catch (const OrderedJson::exception& error) {
    throw InputError("{}: is not valid JSON: {}", config->as<std::string>(), error.what());
  } catch (const CLI::ParseError& error) {
    throw InputError("{}. See `{} --help`", error.what(), app_.get_name());
  }
  for (const auto& parse_value : parsers_) parse_value();
  cpu::set_threads(thread_count(device.threads));
  return true;
}

std::map<std::string, std::string> CommandLine::settings() const {
  std::map<std::string, std::string> values;
  for (const auto& [name, record] : recorders_) values[name] = record();
  return values;
}

std::map<std::string, std::string> CommandLine::inputs() const {
  std::map<std::string, std::string> values;
  for (const CLI::Option* option : inputs_) {
    if (option->count() > 0) values[option->get_single_name()] = option->results()[0];
  }
  return values;
}

int run_command(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", overview());
    return 2;
  }
  const std::string& name = arguments[0];
  if (name == "--help" || name == "-h" || name == "--version") {
    fmt::print("{}", name == "--version" ? "gyrus " GYRUS_VERSION "\n" : overview());
    return 0;
  }
  for (const Command& command : commands()) {
    if (name != command.name) continue;
    load_plugins(arguments);
    CommandLine line(name, command.summary, command.example, {arguments.begin() + 1, arguments.end()});
    return command.run(line);
  }
  throw InputError("{}: no such command. See `gyrus --help`", name);
}

}  // namespace gyrus
