#include "sisci/session/manager_link.hpp"

#include <future>

#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::detail {

Result<> ManagerLink::adopt(os::Fd socket) {
  const auto lock = loop_.lock();
  socket_ = TRY(local::MessageSocket::open(
      loop_, std::move(socket),
      {.on_message = [this](local::Envelope envelope) { on_message(std::move(envelope)); },
       .on_closed = [this] { on_closed(); }}));
  silent_ = false;
  return {};
}

void ManagerLink::catch_up() {
  const auto lock = loop_.lock();
  if (socket_) {
    socket_->catch_up();
  }
}

void ManagerLink::close() {
  const auto lock = loop_.lock();
  socket_.reset();
  redial_timer_.reset();
}

void ManagerLink::tell(local::Message request) {
  const auto lock = loop_.lock();
  if (socket_) {
    socket_->send({}, std::move(request));
  }
}

bool ManagerLink::silent() const {
  const auto lock = loop_.lock();
  return silent_;
}

local::RequestId ManagerLink::send(local::Message request, OnReply on_reply) {
  const auto lock = loop_.lock();
  if (!socket_) {
    on_reply(Failure(local::manager_gone(node_)));
    return {};
  }
  last_id_ = std::max(last_id_ + 1, 1U);
  const local::RequestId id{last_id_};
  pending_[id] = std::move(on_reply);
  socket_->send(id, std::move(request));
  return id;
}

Result<local::Message> ManagerLink::exchange(local::Message request) {
  // Shared, since the service thread may still be inside set_value() when this one wakes.
  const auto promise = std::make_shared<std::promise<Result<local::Message>>>();
  auto reply = promise->get_future();
  const local::RequestId id = send(std::move(request), [promise](Result<local::Message> message) {
    promise->set_value(std::move(message));
  });
  if (reply.wait_for(local::kRequestTimeout) == std::future_status::timeout) {
    const auto lock = loop_.lock();
    if (pending_.erase(id) != 0) {
      silent_ = true;
      return Failure(local::manager_silent(node_));
    }
  }
  return reply.get();
}

void ManagerLink::on_message(local::Envelope envelope) {
  silent_ = false;
  if (const auto request = pending_.extract(envelope.id); !request.empty()) {
    request.mapped()(std::move(envelope.message));
  } else if (envelope.id == local::RequestId{} && envelope.message) {
    handlers_.on_news(std::move(*envelope.message));
  }
}

void ManagerLink::on_closed() {
  socket_.reset();
  for (const auto& [id, on_reply] : std::exchange(pending_, {})) {
    on_reply(Failure(local::manager_gone(node_)));
  }
  redial_later();
}

void ManagerLink::redial_later() {
  handlers_.on_absent();
  redial_timer_ = loop_.after(local::kRedialPeriod, [this] { redial(); });
}

void ManagerLink::redial() {
  auto socket = local::connect_to_manager(runtime_dir_, node_, {});
  if (socket && adopt(std::move(*socket))) {
    handlers_.on_redialled();
  } else {
    redial_later();
  }
}

}  // namespace porpoise::detail
