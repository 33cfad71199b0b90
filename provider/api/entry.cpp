// The one symbol that libfabric looks for.
#include <rdma/providers/fi_prov.h>

#include "provider/api/fabric.hpp"
#include "provider/api/info.hpp"

namespace porpoise::provider {
namespace {

fi_provider* load() {
  static fi_provider provider{.version = FI_VERSION(PORPOISE_MAJOR, PORPOISE_MINOR),
                              .fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
                              .context = {},
                              .name = kProviderName,
                              .getinfo = get_info,
                              .fabric = Fabric::open,
                              .cleanup = [] {}};
  load_settings(provider);
  return &provider;
}

}  // namespace
}  // namespace porpoise::provider

extern "C" FI_EXT_INI { return porpoise::provider::load(); }
