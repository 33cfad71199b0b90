// The list of fabrics.
#include "sisci/fabric/ntb/ntb_fabric.hpp"
#include "sisci/fabric/ntb/wire.hpp"
#include "sisci/fabric/shm/shm_fabric.hpp"
#include "sisci/fabric/shm/wire.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/release.hpp"

namespace porpoise::fabric {

Result<std::shared_ptr<Fabric>> open_fabric(const local::AdapterDescription& adapter, NodeId node,
                                            os::Residency residency) {
  if (adapter.fabric == shm::kName) {
    return shm::open_fabric(adapter.details, node, residency);
  }
  if (adapter.fabric == ntb::kName) {
    return ntb::open_fabric(adapter.details);
  }
  return fail(Errc::not_supported,
              "node {} has an adapter on the fabric \"{}\", which this library ({}) does not know; "
              "upgrade it",
              number(node), adapter.fabric, this_release());
}

}  // namespace porpoise::fabric
