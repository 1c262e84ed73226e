#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <span>

#include "apps/device_options.h"

namespace gyrus {

// CLI11 reads whole numbers as C does, where 010 is eight and 08 is nothing.
inline CLI::Validator decimal() {
  return {[](std::string& text) {
            if (text.find_first_of("xXbBoO") != std::string::npos) return text + " is not a decimal number";
            while (text.size() > 1 && text[0] == '0' && std::isdigit(text[1]) != 0) text.erase(0, 1);
            return std::string();
          },
          ""};
}

// The options of one call, as its command declares and then parses them.
class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& summary, const std::string& example,
              std::vector<std::string> arguments);

  template <class Value>
  CLI::Option* option(const std::string& name, Value& value, const std::string& help) {
    CLI::Option* added = app_.add_option(name, value, help)->group(group_);
    if constexpr (std::is_integral_v<Value> || requires {
                    requires std::is_integral_v<typename Value::value_type> &&
                                 sizeof(typename Value::value_type) > 1;
                  })
      added->transform(decimal());
    return added;
  }
  // One that shapes a run's result, and that config.json therefore records.
  template <class Value>
  CLI::Option* setting(const std::string& name, Value& value, const std::string& help) {
    CLI::Option* added = option(name, value, help);
    recorders_[name.substr(2)] = [&value] { return as_text(value); };
    if (as_text(value) != "0") added->default_str(as_text(value));
    return added;
  }
  // One that says what a run reads. config.json records it too, if it was given.
  template <class Value>
  CLI::Option* input(const std::string& name, Value& value, const std::string& help) {
    return inputs_.emplace_back(option(name, value, help));
  }
  // Text for an option to fill. If the option is given, `value` becomes from_text(text) once the line is
  // read.
  template <class Text = std::string, class Value, class Parse>
  Text& parsed(Value& value, Parse from_text) {
    const auto text = std::make_shared<Text>();
    parsers_.emplace_back([&value, from_text, text] {
      if (!text->empty()) value = from_text(*text);
    });
    return *text;
  }

  CLI::Option* flag(const std::string& name, bool& value, const std::string& help) {
    return app_.add_flag(name, value, help)->group(group_);
  }
  CLI::Option* input_flag(const std::string& name, bool& value, const std::string& help) {
    return inputs_.emplace_back(flag(name, value, help));
  }
  // The heading in --help for the options that follow.
  void group(std::string heading) { group_ = std::move(heading); }

  // Adds the options that every command takes, and parses. False if it has printed help instead.
  bool parse(DeviceOptions& device, std::uint64_t& seed);
  std::map<std::string, std::string> settings() const;
  std::map<std::string, std::string> inputs() const;

 private:
  template <class Value>
  static std::string as_text(const Value& value) {
    return fmt::format("{}", value);
  }
  static std::string as_text(const std::vector<float>& values) { return CLI::detail::join(values, ","); }

  CLI::App app_;
  std::vector<std::string> arguments_;
  std::string group_ = "Options";
  std::map<std::string, std::function<std::string()>> recorders_;
  std::vector<CLI::Option*> inputs_;
  std::vector<std::function<void()>> parsers_;
};

// Unlike CLI11's own, this refuses NaN.
inline CLI::Validator between(double low, double high) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = CLI::detail::lexical_cast(text, value) && value >= low && value <= high;
            return fits ? std::string()
                        : fmt::format("{} is not a number from {:g} to {:g}", text, low, high);
          },
          ""};
}

inline CLI::Validator one_of(std::vector<std::string> words) {
  return CLI::IsMember(std::move(words), CLI::ignore_case);
}

// Parses and runs. A command with no use for a device or a seed takes those options all the same.
template <class Options>
int finish(CommandLine& line, Options& options, int (*run)(const Options&)) {
  DeviceOptions no_device;
  std::uint64_t no_seed = 0;
  DeviceOptions* device = &no_device;
  std::uint64_t* seed = &no_seed;
  if constexpr (requires { options.device.threads; }) device = &options.device;
  if constexpr (requires { options.seed; }) seed = &options.seed;
  if constexpr (requires { options.settings.seed; }) seed = &options.settings.seed;
  if (!line.parse(*device, *seed)) return 0;
  return run_on_a_fit_device(*device, [&] { return run(options); });
}

struct Command {
  const char *name, *summary, *example;
  int (*run)(CommandLine&);
};

std::vector<Command> commands();
std::span<const Command> engine_commands();

}  // namespace gyrus
