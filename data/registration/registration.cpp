#include "data/registration/registration.h"

#include "base/error.h"

namespace gyrus {

Registration register_rigidly(const Volume<float>& fixed, const Volume<float>& moving,
                              const std::string& name) {
  throw InputError("{}: is not co-registered: its voxels ({}) do not coincide with the first image's ({})",
                   name, moving.grid.describe(), fixed.grid.describe());
}

}  // namespace gyrus
