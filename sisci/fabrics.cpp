// The list of fabrics.
#include "sisci/fabric/eth/eth_fabric.hpp"
#include "sisci/fabric/eth/wire.hpp"
#include "sisci/fabric/ntb/ntb_fabric.hpp"
#include "sisci/fabric/ntb/wire.hpp"
#include "sisci/fabric/shm/shm_fabric.hpp"
#include "sisci/fabric/shm/wire.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::fabric {

Result<std::shared_ptr<Fabric>> open_fabric(const local::AdapterDescription& adapter,
                                            const Context& context) {
  if (adapter.fabric == shm::kName) {
    return shm::open_fabric(adapter.details, context.node, context.residency);
  }
  if (adapter.fabric == ntb::kName) {
    return ntb::open_fabric(adapter.details);
  }
  if (adapter.fabric == eth::kName) {
    return eth::open_fabric(adapter.details, context);
  }
  return fail(Errc::not_supported,
              "node {} has an adapter on the fabric \"{}\", which this library ({}) does not know; "
              "upgrade it",
              number(context.node), adapter.fabric, this_release());
}

}  // namespace porpoise::fabric
