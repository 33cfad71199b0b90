#include "sisci/channel/handshake.hpp"

#include "sisci/local/codec.hpp"
#include "sisci/local/runtime_dir.hpp"

namespace porpoise::detail {
namespace {

using fabric::Notice;

/// A peer's words end up in our user's logs and terminal.
std::string printable(std::string text) {
  constexpr std::size_t kLongest = 400;
  text.resize(std::min(text.size(), kLongest));
  std::replace_if(
      text.begin(), text.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text;
}

Result<> await_acceptance(fabric::Connection& connection, const std::string& callee,
                          os::Deadline deadline) {
  std::optional<Notice> notice;
  while (!notice && os::wait_readable(connection.descriptor(), deadline)) {
    notice = connection.receive();
  }
  if (!notice) {
    return fail(Errc::timed_out, "the owner of {} does not answer; it may be stopped", callee);
  }
  switch (notice->kind) {
    case Notice::Kind::attached:
      return {};
    case Notice::Kind::refused:
      return fail(notice->reason.code, "cannot connect to {}: {}", callee,
                  printable(notice->reason.message));
    case Notice::Kind::goodbye:
      return fail(Errc::not_found, "{} was closed just now", callee);
    default:
      return fail(Errc::peer_lost, "the owner of {} has died, or is out of descriptors", callee);
  }
}

Result<Greeting> read_greeting(const std::string& bytes) {
  const os::Packet packet{bytes};
  if (std::uint16_t version = 0;
      local::Decoder(packet).get(version) && version != ring::kLayoutVersion) {
    return fail(Errc::version_mismatch,
                "ring layout version {} met version {}; use libraries of the same release", version,
                ring::kLayoutVersion);
  }
  const auto greeting = local::unpack<Greeting>(packet);
  if (!greeting || std::max(greeting->to_callee_limit, greeting->to_caller_limit) >
                       ring::Geometry::kLargestLimit) {
    return fail(Errc::protocol_error, "the greeting is malformed");
  }
  return *greeting;
}

}  // namespace

Result<OpenPath> dial_path(SessionCore& session, local::Far far, local::Key key,
                           const Greeting& greeting, const fabric::Doorbells& bells,
                           os::Deadline deadline) {
  const ring::Shape shape{.outgoing = ring::Geometry(greeting.to_callee_limit),
                          .incoming = ring::Geometry(greeting.to_caller_limit)};
  local::Connect request{.far = far,
                         .key = key,
                         .own_inbox_size = shape.incoming.inbox_bytes(),
                         .far_size = shape.outgoing.inbox_bytes()};
  request.greeting = local::pack(greeting).bytes;
  const local::ConnectionEnd end = TRY(session.dial(request, deadline));
  auto connection = TRY(session.redeem(end));
  TRY(await_acceptance(*connection, fmt::format("{} on node {}", describe(key), number(far.node)),
                       std::max(deadline, os::Clock::now() + local::kRequestTimeout)));
  auto path = TRY(ring::Path::open(connection, end.inbox, shape, session.settings().residency));
  connection->attach(bells);
  return OpenPath{std::move(path), shape, far, greeting, bells};
}

void Reception::receive(const local::Incoming& incoming) {
  const auto connection = session_.redeem(incoming.end);
  if (!connection) {
    return;  // The caller sees its connection end.
  }
  if (const Result<> accepted = accept(incoming, *connection); !accepted) {
    (*connection)
        ->send({Notice::Kind::refused, {accepted.error().code(), accepted.error().message()}});
  }
}

Result<> Reception::accept(const local::Incoming& incoming,
                           const std::shared_ptr<fabric::Connection>& connection) {
  const Greeting greeting = TRY(read_greeting(incoming.greeting));
  const fabric::Doorbells bells = TRY(handlers_.vet(greeting));
  const ring::Shape shape{.outgoing = ring::Geometry(greeting.to_caller_limit),
                          .incoming = ring::Geometry(greeting.to_callee_limit)};
  auto path =
      TRY(ring::Path::open(connection, incoming.end.inbox, shape, session_.settings().residency));

  // Built apart, so that a failure leaves nothing behind.
  std::list<Pending> fresh;
  fresh.push_back({OpenPath{std::move(path), shape, incoming.end.far, greeting, bells}});
  fresh.back().watch = TRY(session_.loop().watch(
      connection->descriptor(), [this, pending = fresh.begin()] { on_readable(pending); }));
  pending_.splice(pending_.end(), fresh);
  connection->attach(bells);
  return {};
}

void Reception::on_readable(std::list<Pending>::iterator pending) {
  const std::optional<Notice> notice = pending->open.path->connection->receive();
  if (!notice) {
    return;
  }
  OpenPath open = std::move(pending->open);
  pending_.erase(pending);
  if (notice->kind == Notice::Kind::attached) {
    handlers_.on_open(std::move(open));
  }
}

void Reception::close() {
  for (Pending& pending : pending_) {
    pending.watch.reset();
    pending.open.path->connection->hang_up();
  }
  pending_.clear();
}

}  // namespace porpoise::detail
