// A domain: one session on a node, and the lock and the progress of all that is opened on it.
#pragma once

#include <rdma/fi_domain.h>

#include "provider/api/fabric.hpp"
#include "provider/engine/progress.hpp"

namespace porpoise::provider {

class Domain : public Object<Domain, fid_domain> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_DOMAIN;

  Domain(Fabric& fabric, const fi_domain_attr& attributes, Session session, WaitSet doorbells,
         void* context) noexcept;

  static int open(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) noexcept;

  [[nodiscard]] const Session& session() const noexcept { return session_; }
  [[nodiscard]] Progress& progress() noexcept { return progress_; }
  [[nodiscard]] Regions& regions() noexcept { return regions_; }
  [[nodiscard]] bool chooses_keys() const noexcept { return chooses_keys_; }
  [[nodiscard]] bool uses_virtual_addresses() const noexcept { return uses_virtual_addresses_; }

 private:
  Fabric::Use fabric_;
  Session session_;
  Progress progress_;
  Regions regions_;
  bool chooses_keys_;
  bool uses_virtual_addresses_;
};

}  // namespace porpoise::provider
