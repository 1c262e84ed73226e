#pragma once

// A plugin is a shared library that registers kernels or networks, for `gyrus --plugin FILE.so` to load. It
// links nothing of Gyrus, since the program has all that it calls. The headers for kernels and networks
// include this one.
namespace gyrus {

// Classes change from version to version, so Gyrus looks for this text in a file before it loads it.
[[gnu::used]] inline constexpr char kPluginStamp[] = "<plugin for gyrus 0.3.0>";

}  // namespace gyrus
