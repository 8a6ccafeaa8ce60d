#include "support/devices.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <sstream>

#include "runtime/registry.h"

namespace nearfield::test {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): tests never set it.
  return value != nullptr ? value : "";
}

Variant variant_of(const std::string& id) {
  const std::vector<Variant> known = variants();
  const auto found = std::ranges::find(known, id, &Variant::id);
  return found != known.end() ? *found : Variant{.id = id};
}

}  // namespace

std::vector<std::string> expected_devices() {
  std::vector<std::string> ids;
  std::istringstream list(environment("NEARFIELD_TEST_DEVICES"));
  for (std::string id; std::getline(list, id, ',');) {
    ids.push_back(id);
  }
  return ids.empty() ? std::vector{variants().front().id} : ids;
}

compute::Device& open_device(const std::string& id) {
  static std::set<std::string> added;
  const Variant variant = variant_of(id);
  if (variant.make && !added.contains(id)) {
    runtime::add_device(variant.make());
    added.insert(id);
  }
  return *runtime::choose_devices(id).devices.front();
}

bool uses_small_shapes(const std::string& id) {
  const std::string asked = environment("NEARFIELD_TEST_SMALL");
  return asked.empty() ? variant_of(id).is_emulated : asked == "1";
}

}  // namespace nearfield::test
