// Descriptors and segments of the C API, released when they go out of scope.
#pragma once

#include <memory>

#include "bench/sci/call.hpp"
#include "bench/side.hpp"

namespace porpoise::bench::sci {

template <auto Function>
struct Release {
  void operator()(auto handle) const noexcept {
    sci_error_t ignored = SCI_ERR_OK;
    Function(handle, kNoFlags, &ignored);
  }
};

/// Closing it releases all that was made from it, except maps.
using Descriptor = std::unique_ptr<sci_desc, Release<SCIClose>>;
using Map = std::unique_ptr<sci_map, Release<SCIUnmapSegment>>;

Result<Descriptor> open_descriptor();

/// A segment of the parameters' size on each side, connected to by the other.
struct Segments {
  /// Both sides must call.
  [[nodiscard]] static Result<Segments> open(Side& side);

  Descriptor descriptor{};
  sci_local_segment_t local = nullptr;
  sci_remote_segment_t remote = nullptr;
  Map local_map{};
  Bytes local_memory{};
};

/// The other side's segment, mapped.
struct RemoteMemory {
  [[nodiscard]] static Result<RemoteMemory> map(const Segments& segments);

  Map handle{};
  std::byte* data = nullptr;
  sci_sequence_t sequence = nullptr;
};

}  // namespace porpoise::bench::sci
