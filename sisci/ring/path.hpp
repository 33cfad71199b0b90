// The memory and the connection that carry a pair of rings for one epoch.
#pragma once

#include "sisci/fabric/window.hpp"
#include "sisci/ring/layout.hpp"

namespace porpoise::ring {

/// The rings of one end.
struct Shape {
  Geometry outgoing;
  Geometry incoming;
};

/// Every epoch has fresh inboxes, so a late store from an old path can touch no new data.
struct Path {
  static Result<std::shared_ptr<Path>> open(std::shared_ptr<fabric::Connection> connection,
                                            const os::Memory& inbox, const Shape& shape,
                                            os::Residency residency);

  /// Where the sender builds and keeps records: the far inbox itself, if that is coherent.
  [[nodiscard]] std::byte* workspace() const noexcept {
    return window.coherent() ? window.mapped() : staging->data();
  }

  /// Whether stores can be lost or reordered, so that records need a checksum.
  [[nodiscard]] bool is_lossy() const noexcept { return !window.coherent() && !window.ordered(); }

  std::shared_ptr<fabric::Connection> connection;
  fabric::Window window;
  os::Region inbox;
  std::shared_ptr<os::Region> staging;
};

}  // namespace porpoise::ring
