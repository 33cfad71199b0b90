// Streams with nothing between them but the test.
#pragma once

#include <memory>
#include <vector>

#include "sisci/fabric/eth/protocol/stream.hpp"

namespace porpoise::test {

namespace eth = fabric::eth;

using Datagram = std::vector<std::byte>;

inline std::vector<Datagram> datagrams_of(const eth::Batch& batch) {
  std::vector<Datagram> datagrams;
  for (const eth::Batch::Entry& frame : batch.frames()) {
    Datagram& datagram = datagrams.emplace_back();
    for (const iovec& part : frame.parts) {
      const auto* bytes = static_cast<const std::byte*>(part.iov_base);
      datagram.insert(datagram.end(), bytes, bytes + part.iov_len);
    }
  }
  return datagrams;
}

/// All that `stream` would send now.
inline std::vector<Datagram> transmissions(eth::Stream& stream, eth::Time now,
                                           std::uint16_t credit = 64) {
  static const auto kBatch = std::make_unique<eth::Batch>();
  std::vector<Datagram> all;
  for (bool more = true; more; kBatch->clear()) {
    more = stream.transmit({}, credit, now, *kBatch);
    for (Datagram& datagram : datagrams_of(*kBatch)) {
      all.push_back(std::move(datagram));
    }
  }
  return all;
}

inline eth::Parsed<eth::Bells> deliver(eth::Stream& stream, ConstBytes datagram, eth::Time now) {
  return eth::take_frame(datagram).and_then(
      [&](const eth::Frame& frame) { return stream.receive(frame, now); });
}

/// With a right length and checksum.
inline Datagram sealed(const eth::Header& header, ConstBytes body) {
  const auto batch = std::make_unique<eth::Batch>();
  batch->begin();
  batch->copy(body);
  batch->end(header);
  return datagrams_of(*batch).front();
}

}  // namespace porpoise::test
