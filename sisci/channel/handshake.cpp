#include "sisci/channel/handshake.hpp"

#include "sisci/local/codec.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::detail {
namespace {

using fabric::Notice;

Result<> check_acceptance(const std::optional<Notice>& notice, const PathRequest& request) {
  const std::string callee =
      fmt::format("{} on node {}", describe(request.key), number(request.far.node));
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

ring::Shape callers_shape(const Greeting& greeting) {
  return {.outgoing = ring::Geometry(greeting.to_callee_limit),
          .incoming = ring::Geometry(greeting.to_caller_limit)};
}

local::Connect call_for(const PathRequest& request) {
  const ring::Shape shape = callers_shape(request.greeting);
  local::Connect call{.far = request.far,
                      .key = request.key,
                      .own_inbox_size = shape.incoming.inbox_bytes(),
                      .far_size = shape.outgoing.inbox_bytes()};
  call.greeting = local::pack(request.greeting).bytes;
  return call;
}

/// `answer` is the callee's first notice, if one has come.
Result<OpenPath> commit_path(const SessionCore& session, const PathRequest& request,
                             const std::shared_ptr<fabric::Connection>& connection,
                             const os::Memory& inbox, const std::optional<Notice>& answer) {
  TRY(check_acceptance(answer, request));
  const ring::Shape shape = callers_shape(request.greeting);
  auto path = TRY(ring::Path::open(connection, inbox, shape, session.settings().residency));
  connection->attach(request.bells);
  return OpenPath{std::move(path), shape, request.far, request.greeting, request.bells};
}

}  // namespace

Result<OpenPath> dial_path(SessionCore& session, const PathRequest& request,
                           os::Deadline deadline) {
  const local::ConnectionEnd end = TRY(session.dial(call_for(request), deadline));
  const auto connection = TRY(session.redeem(end));
  deadline = std::max(deadline, os::Clock::now() + local::kRequestTimeout);
  std::optional<Notice> answer;
  while (!answer && os::wait_readable(connection->descriptor(), deadline)) {
    answer = connection->receive();
  }
  return commit_path(session, request, connection, end.inbox, answer);
}

Dialling::Dialling(SessionCore& session, PathRequest request, OnDone on_done)
    : session_(session), request_(std::move(request)), on_done_(std::move(on_done)) {
  // From the loop, since the reply can come before this constructor has returned.
  const auto fail_after = [](Dialling& self, os::Clock::duration delay, const Error& error) {
    self.timer_ =
        self.session_.loop().after(delay, [&self, error] { self.finish(Failure(error)); });
  };
  fail_after(*this, local::kRequestTimeout, check_acceptance({}, request_).error());
  session_.manager().ask(call_for(request_), [alive = std::weak_ptr(alive_),
                                              fail_after](const Result<local::ConnectionEnd>& end) {
    if (const auto self = alive.lock()) {
      if (const Result<> begun = end ? (*self)->await_callee(*end) : Failure(end.error()); !begun) {
        fail_after(**self, {}, begun.error());
      }
    }
  });
}

Result<> Dialling::await_callee(const local::ConnectionEnd& end) {
  connection_ = TRY(session_.redeem(end));
  watch_ = TRY(session_.loop().watch(connection_->descriptor(), [this, inbox = end.inbox] {
    if (const std::optional<Notice> answer = connection_->receive()) {
      finish(commit_path(session_, request_, connection_, inbox, answer));
    }
  }));
  return {};
}

void Dialling::finish(Result<OpenPath> outcome) {
  watch_.reset();
  timer_.reset();
  alive_.reset();
  std::exchange(on_done_, nullptr)(std::move(outcome));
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
  fresh.push_back({OpenPath{std::move(path), shape, incoming.end.far, greeting, bells,
                            User{incoming.uid, incoming.gid}}});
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
