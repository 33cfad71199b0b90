#include "networkmgr/store/lenders.hpp"

#include <algorithm>

#include "sisci/local/pool_messages.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::networkmgr {
namespace {

std::string numbers_in(local::DeviceMask devices) {
  std::vector<std::string> numbers;
  for (std::size_t index = 0; index < local::kMostDevices; ++index) {
    if ((devices >> index & 1) != 0) {
      numbers.push_back(std::to_string(index));
    }
  }
  return (numbers.size() == 1 ? "device " : "devices ") + join(numbers, ", ");
}

std::string devices_text(local::DeviceMask devices) {
  const bool has_last = devices >> (local::kMostDevices - 1) != 0;
  return devices == 0                    ? "no device"
         : devices == local::kAllDevices ? "all its devices"
         : has_last                      ? "all but " + numbers_in(~devices)
                                         : numbers_in(devices);
}

}  // namespace

Result<proto::Change> change_loan(Loan loan, const proto::LendRequest& request,
                                  const proto::ManagerState& state, proto::NodeRecord& record) {
  local::DeviceMask named = request.devices().empty() ? local::kAllDevices : 0;
  for (const std::uint32_t device : request.devices()) {
    if (device >= local::kMostDevices) {
      return fail(Errc::invalid_argument, "a node's devices are numbered from 0 to at most {}",
                  local::kMostDevices - 1);
    }
    named |= 1U << device;
  }
  const local::DeviceMask before = record.lent_devices();
  record.set_lent_devices(loan == Loan::begins ? before | named : before & ~named);
  if (std::ranges::count_if(state.nodes(), [](const auto& each) {
        return each.lent_devices() != 0;
      }) > static_cast<std::ptrdiff_t>(local::kMostLenders)) {
    return fail(Errc::limit_reached, "at most {} nodes may lend devices; withdraw another first",
                local::kMostLenders);
  }
  proto::Change change;
  if (record.lent_devices() != before) {
    change.add_changes(fmt::format("node {} ({}) lends {}", record.node(), record.host(),
                                   devices_text(record.lent_devices())));
  }
  return change;
}

}  // namespace porpoise::networkmgr
