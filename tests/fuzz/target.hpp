// A fuzz target, and the input that it takes apart.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace porpoise::fuzz {

/// Past its end it gives zeros.
class Input {
 public:
  /// Parts the steps of an input. Unlike a length, it survives insertions.
  static constexpr std::string_view kSeparator = "\xfe\xfd";

  explicit Input(std::string_view bytes) : bytes_(bytes) {}

  template <class T = std::uint8_t>
  T take() {
    T value{};
    const std::string_view part = bytes_.substr(0, sizeof value);
    part.copy(reinterpret_cast<char*>(&value), part.size());
    bytes_.remove_prefix(part.size());
    return value;
  }

  [[nodiscard]] std::string_view rest() const { return bytes_; }

  [[nodiscard]] std::vector<Input> steps(std::size_t most = 64) const {
    std::vector<Input> steps;
    for (std::size_t start = 0; start < bytes_.size() && steps.size() < most;) {
      const std::size_t end = std::min(bytes_.find(kSeparator, start), bytes_.size());
      steps.emplace_back(bytes_.substr(start, end - start));
      start = end + kSeparator.size();
    }
    return steps;
  }

 private:
  std::string_view bytes_;
};

using Seeds = std::vector<std::string>;

/// The bytes that Input::take() reads as these values.
template <class... T>
std::string raw(const T&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

std::string in_steps(const Seeds& steps);

/// Ends the process, which is how a fuzzer learns of a finding.
void insist(bool holds, const char* claim);

struct Target {
  const char* name;
  void (*run)(Input input);
  Seeds (*seeds)();  ///< Good inputs, in today's format.
};

std::span<const Target> targets();

Target local_protocol();
Target node_manager();
Target socket_broker();
Target channel_ring();
Target socket_ring();
Target datagram_ring();
Target ip_frame();
Target eth_frames();
Target driver_handshake();
Target configuration();
Target typed_values();
Target saved_state();
Target installer();
Target accel_manifest();
Target accel_messages();
Target provider_records();

}  // namespace porpoise::fuzz
