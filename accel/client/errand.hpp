// One request, on its way from device to device until one has done it.
#pragma once

#include <atomic>
#include <map>
#include <porpoise/accel.hpp>

#include "sisci/os/doorbell.hpp"

namespace porpoise::accel::detail {

/// What an error at one device means for the request.
enum class Setback : std::uint8_t {
  passing,  ///< That device may do it a moment later.
  lasting,  ///< Another one may.
  final,
};

Setback setback_of(const Error& error);

class Errand {
 public:
  Errand(const Request& request, os::Deadline deadline, os::Clock::duration patience,
         const std::atomic<bool>& is_cancelled)
      : request_(request), deadline_(deadline), patience_(patience), is_cancelled_(is_cancelled) {}

  [[nodiscard]] const Request& request() const { return request_; }

  /// Fails once the caller no longer waits.
  [[nodiscard]] Result<> check() const;
  /// Until when a wait may go on before the next check().
  [[nodiscard]] os::Deadline next_check() const;

  /// A device has the inputs, and has been told to run.
  void note_attempt();
  [[nodiscard]] unsigned attempts() const { return attempts_; }
  /// Fails if the request is not to be tried again.
  Result<> note_setback(DeviceId device, const Error& error);

  /// Why the request does not go to that device now. Null if it may.
  [[nodiscard]] const Error* bar_to(DeviceId device) const;

  /// For when no device can take it, though one may later. False once that has gone on too long.
  bool bears_with();
  /// It waits its turn, which is no trouble.
  void note_queueing() { troubled_since_.reset(); }

 private:
  struct Bar {
    Error error;
    os::Deadline until;
  };

  const Request& request_;
  const os::Deadline deadline_;
  const os::Clock::duration patience_;
  const std::atomic<bool>& is_cancelled_;
  unsigned attempts_ = 0;
  unsigned setbacks_ = 0;
  std::optional<os::Deadline> troubled_since_;
  std::map<DeviceId, Bar> bars_;
};

}  // namespace porpoise::accel::detail
