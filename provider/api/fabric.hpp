// The fabric object, which only opens others.
#pragma once

#include "provider/api/object.hpp"

namespace porpoise::provider {

class Fabric : public Object<Fabric, fid_fabric> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_FABRIC;

  explicit Fabric(void* context) noexcept;

  static int open(fi_fabric_attr* attributes, fid_fabric** fabric, void* context) noexcept;
};

}  // namespace porpoise::provider
