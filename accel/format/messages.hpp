// What programs say to a node's worker on channels, and the worker to its runners on sockets.
// The order of fields and of Message's alternatives is the wire format. Add only at the end.
#pragma once

#include <porpoise/channel.hpp>

#include "accel/format/call.hpp"
#include "sisci/local/messages.hpp"
#include "sisci/local/runtime_dir.hpp"

namespace porpoise::accel {

constexpr std::uint16_t kVersion = 1;
constexpr std::size_t kLargestMessage = std::size_t{32} << 10;
constexpr std::size_t kLargestInventory = std::size_t{256} << 10;

/// A worker sends a Pulse this often to each program that waits for it.
constexpr std::chrono::seconds kPulsePeriod{1};

using local::Done;
using local::Refusal;

// ---- Choosing a device.

/// Asks what the node could do for a request. With no `kernel`, it asks for the signatures.
struct Probe {
  std::string checksum{};
  std::string kernel{};

  friend bool operator==(const Probe&, const Probe&) = default;
  auto fields() { return std::tie(checksum, kernel); }
};

/// How much of the work of loading a package has been done.
enum class Warmth : std::uint8_t { absent, fetched, loaded };

struct Bid {
  std::uint8_t device = 0;
  std::uint32_t load = 0;  ///< The requests that are on their way to it, wait or run.
  Warmth warmth{};
  std::optional<uid_t> borrower{};
  auto fields() { return std::tie(device, load, warmth, borrower); }
};

struct Offer {
  std::optional<Kernel> kernel{};
  std::vector<std::string> signatures{};  ///< Of the package's kernels, if it lacks that one.
  std::vector<Bid> bids{};                ///< One for each device that suits the package.
  auto fields() { return std::tie(kernel, signatures, bids); }
};

// ---- A lane: a channel that carries one request after another to one device.
// The program writes inputs to the runner's inbox, and the runner outputs to the program's landing.
// A Refusal ends it.

/// It counts as a Claim too.
struct OpenLane {
  std::uint8_t device = 0;
  std::uint64_t input_bytes = 0;
  SegmentId landing{};
  AdapterNo adapter{};
  auto fields() { return std::tie(device, input_bytes, landing, adapter); }
};

struct LaneOpen {
  SegmentId inbox{};
  auto fields() { return std::tie(inbox); }
};

/// Inputs are on their way, and a Run will follow.
struct Claim : local::Empty {};

struct Run {
  Probe accelerator{};
  std::vector<Operand> operands{};
  /// What other devices have done for the program since its last request to this one.
  std::uint64_t nanoseconds_elsewhere = 0;
  auto fields() { return std::tie(accelerator, operands, nanoseconds_elsewhere); }
};

struct Pulse : local::Empty {};

/// All outputs have landed.
struct Finished {
  std::uint64_t device_nanoseconds = 0;
  auto fields() { return std::tie(device_nanoseconds); }
};

// ---- Looking at the pool, and borrowing.

struct Survey : local::Empty {};

struct Job {
  std::uint64_t number = 0;
  uid_t user = 0;
  NodeId from{};
  std::uint8_t device = 0;
  std::string accelerator{};
  std::string version{};
  std::string state{};  ///< Where it is, or how it has ended.
  std::uint64_t waited_nanoseconds = 0;
  std::uint64_t device_nanoseconds = 0;
  auto fields() {
    return std::tie(number, user, from, device, accelerator, version, state, waited_nanoseconds,
                    device_nanoseconds);
  }
};

struct Inventory {
  local::PoolStatus status{};
  std::vector<Job> jobs{};
  std::vector<Job> ended_jobs{};
  auto fields() { return std::tie(status, jobs, ended_jobs); }
};

struct Borrow {
  std::uint8_t device = 0;
  auto fields() { return std::tie(device); }
};

struct GiveBack {
  std::uint8_t device = 0;
  auto fields() { return std::tie(device); }
};

// ---- Between the worker and a runner.

struct DeviceList {
  std::vector<local::DeviceStatus> devices{};
  auto fields() { return std::tie(devices); }
};

/// The rest is said on `socket`.
struct ServeLane {
  OpenLane lane{};
  NodeId program_node{};
  os::SharedFd socket{};
  auto fields() { return std::tie(lane, program_node, socket); }
};

/// The device is this lane's until Ran or a Refusal.
struct Execute {
  std::string checksum{};
  os::Memory code{};
  bool is_binary = false;
  std::string options{};
  Kernel kernel{};
  std::vector<Operand> operands{};
  auto fields() { return std::tie(checksum, code, is_binary, options, kernel, operands); }
};

/// These two come only if the runner does not hold the package.
struct Loading : local::Empty {};
struct Loaded : local::Empty {};
struct Ran : local::Empty {};

using Message = std::variant<Refusal, Done, Probe, Offer, OpenLane, LaneOpen, Claim, Run, Pulse,
                             Finished, Survey, Inventory, Borrow, GiveBack, DeviceList, ServeLane,
                             Execute, Loading, Loaded, Ran>;

os::Packet encode(Message message);
Result<Message> decode(const os::Packet& packet);

inline Refusal refusal_of(const Error& error) { return {error.code(), error.message()}; }

/// What `message` means to one who waits for a `Reply`.
template <class Reply>
Result<Reply> as_reply(Result<Message> message) {
  return local::reply_in<Reply>(std::move(message), "a worker's answer does not fit the request");
}

/// Neither end has so much under way that a ring fills. But a send waits while the link is down.
Result<> send(Channel& channel, Message message, Timeout timeout = local::kRequestTimeout);
Result<Message> receive(Channel& channel, Timeout timeout);

/// `closed` at the socket's end, and `timed_out` if nothing comes.
Result<> send(int socket, Message message);
Result<Message> receive(int socket, Timeout timeout);

/// Such as "8:0".
std::string name_of(DeviceId device);

}  // namespace porpoise::accel
