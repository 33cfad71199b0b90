#include "sisci/fabric/ntb/ntb_fabric.hpp"

#include "sisci/fabric/ntb/ntb_connection.hpp"
#include "sisci/local/codec.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::fabric::ntb {
namespace {

class NtbFabric final : public Fabric {
 public:
  NtbFabric(os::Region monitor, const Details& details)
      : monitor_(std::make_shared<Monitor>(details.monitor, std::move(monitor))),
        slots_(details.slots),
        dma_engine_(details.dma_engine) {}

  [[nodiscard]] std::string_view name() const noexcept override { return kName; }
  [[nodiscard]] Traits traits() const noexcept override {
    return {.can_map = true, .coherent = false, .dma_engine = dma_engine_};
  }

  /// Whether it reaches any peer.
  [[nodiscard]] bool link_up() const noexcept override {
    for (std::uint32_t link = 0; link < PORPOISE_LOOPBACK; ++link) {
      const bool is_ours = (slots_ >> (link / PORPOISE_MAX_PEERS) & 1) != 0;
      if (is_ours && monitor_->link_changes(link) % 2 == 0) {
        return true;
      }
    }
    return false;
  }

  Result<std::shared_ptr<Connection>> open(const local::ConnectionEnd& end) override {
    return open_connection(end, monitor_);
  }

 private:
  std::shared_ptr<const Monitor> monitor_;
  std::uint32_t slots_;
  bool dma_engine_;
};

}  // namespace

Result<std::shared_ptr<Fabric>> open_fabric(const os::Packet& details) {
  if (std::uint32_t version = 0;
      local::Decoder(details).get(version) && version != PORPOISE_ABI_VERSION) {
    return fail(Errc::version_mismatch,
                "driver interface version {} met version {}; use a library and a driver of the "
                "same release",
                version, PORPOISE_ABI_VERSION);
  }
  const auto parsed = local::unpack<Details>(details);
  if (!parsed || parsed->slots >> PORPOISE_MAX_ADAPTERS != 0) {
    return fail(Errc::protocol_error, "the node manager described its ntb adapter wrongly");
  }
  if (!parsed->monitor) {
    return fail(Errc::limit_reached, "the node manager is out of descriptors; see its log");
  }
  // Each connection touches the pages that it needs as it opens.
  const os::MapRequest all{.size = Monitor::size(), .access = Access::read};
  os::Region monitor = TRY(os::Region::map(memory_of(parsed->monitor, all.size), all));
  return std::make_shared<NtbFabric>(std::move(monitor), *parsed);
}

}  // namespace porpoise::fabric::ntb
