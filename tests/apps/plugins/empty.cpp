// A plugin that registers nothing.
#include <gyrus/plugin.h>
