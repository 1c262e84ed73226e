#include "apps/engine/plugins.h"

#include <dlfcn.h>
#include <elf.h>
#include <gyrus/plugin.h>

#include <algorithm>
#include <cstring>

#include "base/log.h"
#include "base/plugin_files.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cuda/context.h"
#include "models/architecture.h"

namespace gyrus {
namespace {

static_assert(std::string_view(kPluginStamp) == "<plugin for gyrus " GYRUS_VERSION ">",
              "include/gyrus/plugin.h must have the project's version");

constexpr std::string_view kStampStart = "<plugin for gyrus ";
constexpr std::uintmax_t kMostBytes = 1 << 30;

std::vector<KernelName> cpu_kernels, cuda_kernels;

// A shared library ends with its table of sections. The system's loader crashes on one that was cut short.
bool is_whole_library(const std::string& bytes) {
  Elf64_Ehdr header{};
  if (bytes.size() < sizeof header || !bytes.starts_with(ELFMAG)) return false;
  std::memcpy(&header, bytes.data(), sizeof header);
  return header.e_type == ET_DYN && header.e_shoff + header.e_shnum * header.e_shentsize <= bytes.size();
}

// Loading a library runs its code, so this reads it as data first.
void require_plugin(const std::string& file) {
  const std::string bytes = read_file(file, kMostBytes);
  if (!is_whole_library(bytes)) {
    throw InputError(
        "{}: is not a plugin: it is no shared library, or is cut short. Build one with "
        "`g++ -shared -fPIC`, as examples/README.md shows",
        file);
  }
  const std::size_t stamp = bytes.find(kStampStart);
  if (stamp == std::string::npos) {
    throw InputError(
        "{}: is a shared library, but not a plugin for Gyrus. A plugin includes "
        "<gyrus/cpu_kernels.h>, <gyrus/cuda_kernels.h> or <gyrus/networks.h>",
        file);
  }
  if (!bytes.contains(kPluginStamp)) {
    const std::size_t start = stamp + kStampStart.size();
    throw InputError("{}: was built for Gyrus {}, and this is {}. Build it again with this version's headers",
                     file, bytes.substr(start, bytes.find_first_not_of("0123456789.", start) - start),
                     GYRUS_VERSION);
  }
}

// Notes the kernels that were registered after the first `known`.
template <class Kernels>
void adopt_kernels(const std::string& file, std::size_t known, std::vector<KernelName>& names) {
  for (auto& entry : std::span(Kernels::all()).subspan(known)) {
    if (entry.name.empty() || entry.name.contains(' '))
      throw InputError("{}: has a kernel named '{}'. A kernel's name must be one word", file, entry.name);
    entry.priority = std::min(entry.priority, -1);  // it replaces no built-in kernel unless --kernel says so
    names.push_back({std::string(entry.op), std::string(entry.name)});
  }
}

void load_plugin(const std::string& file) {
  require_plugin(file);
  // Given a bare name, dlopen would search the system's folders.
  const Path path = std::filesystem::canonical(file);
  if (std::ranges::contains(plugin_files(), path)) return;

  const auto counts = [] {
    return std::tuple(cpu::Kernels::all().size(), cuda::Kernels::all().size(), architectures().size());
  };
  const auto before = counts();
  // Its static initialisers do the registering. It is never closed, since the registries hold its code.
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    throw InputError(
        "{}: cannot be loaded: {}. Build it again, and link any library of its own that it calls", file,
        dlerror());
  }
  plugin_files().push_back(path);
  if (counts() == before) {
    throw InputError(
        "{}: registers no kernel and no network. It must call Kernels::add or "
        "register_architecture, link none of Gyrus's libraries, and not use -fvisibility=hidden",
        file);
  }
  adopt_kernels<cpu::Kernels>(file, std::get<0>(before), cpu_kernels);
  adopt_kernels<cuda::Kernels>(file, std::get<1>(before), cuda_kernels);
  const auto twin = std::ranges::adjacent_find(architectures(), {}, &Architecture::name);
  if (twin != architectures().end())
    throw InputError("{}: there is already a network named {}. Give yours another name", file, twin->name);
}

}  // namespace

void load_plugins(const std::vector<std::string>& arguments) {
  constexpr std::string_view kJoined = "--plugin=";
  for (std::size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    if (arguments[i].starts_with(kJoined)) {
      load_plugin(arguments[i].substr(kJoined.size()));
    } else if (arguments[i] == "--plugin" && i + 1 < arguments.size()) {
      load_plugin(arguments[++i]);
    }
  }
}

const std::vector<KernelName>& plugin_kernels(const Device& device) {
  return device.is_gpu() ? cuda_kernels : cpu_kernels;
}

void vet_plugin_kernels(const Device& device) {
  if (plugin_kernels(device).empty() && cpu_kernels.size() + cuda_kernels.size() > 0)
    warn("--plugin: its kernels will not run, since they need --device {}", device.is_gpu() ? "cpu" : "cuda");
  for (const KernelName& kernel : plugin_kernels(device)) {
    if (std::ranges::count(device.kernels(), kernel) > 1)
      throw InputError("--plugin: {} has two kernels named {}. Give yours another name", kernel.op,
                       kernel.name);
  }
}

}  // namespace gyrus
