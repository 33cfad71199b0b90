#include "accel/worker/manager_line.hpp"

#include "control/files.hpp"
#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::accel {
namespace {

constexpr std::chrono::minutes kLongestAbsence{1};

}  // namespace

ManagerLine::ManagerLine(os::EventLoop& loop, std::filesystem::path runtime_dir, NodeId node,
                         Handlers handlers)
    : loop_(loop),
      runtime_dir_(std::move(runtime_dir)),
      node_(node),
      handlers_(std::move(handlers)),
      redial_(loop.after({}, [this] { dial(); })) {}

void ManagerLine::dial() {
  if (connect()) {
    return ask_for_plan();
  }
  redial_ = loop_.after(local::kRedialPeriod, [this] { dial(); });
  if (control::exists(runtime_dir_ / local::node_file(node_, "sock"))) {
    handlers_.on_absent(os::Clock::now() > lost_at_ + kLongestAbsence);
  } else {
    handlers_.on_stop();  // The cluster has been taken down.
  }
}

Result<> ManagerLine::connect() {
  os::Fd socket = TRY(local::connect_to_manager(runtime_dir_, node_, {}));
  socket_ = TRY(local::MessageSocket::open(
      loop_, std::move(socket),
      {.on_message = [this](local::Envelope envelope) { hear(std::move(envelope)); },
       .on_closed = [this] { on_closed(); }}));
  return {};
}

void ManagerLine::on_closed() {
  socket_.reset();
  lost_at_ = os::Clock::now();
  redial_ = loop_.after(local::kRedialPeriod, [this] { dial(); });
  for (const auto& [id, on_reply] : std::exchange(awaited_, {})) {
    on_reply(Failure(local::manager_gone(node_)));
  }
}

void ManagerLine::ask(local::Message request, OnReply on_reply) {
  if (!socket_) {
    return loop_.post([on_reply = std::move(on_reply), node = node_] {
      on_reply(Failure(local::manager_gone(node)));
    });
  }
  last_id_ = last_id_ % UINT32_MAX + 1;
  awaited_[local::RequestId{last_id_}] = std::move(on_reply);
  socket_->send(local::RequestId{last_id_}, std::move(request));
}

void ManagerLine::ask_for_plan() {
  ask(local::GetPool{}, [this](Result<local::Message> reply) {
    if (const auto plan = local::as_reply<local::PoolPlan>(std::move(reply))) {
      handlers_.on_plan(*plan);
    } else if (socket_) {
      redial_ = loop_.after(local::kRedialPeriod, [this] { ask_for_plan(); });
    }
  });
}

void ManagerLine::hear(local::Envelope envelope) {
  if (const auto request = awaited_.extract(envelope.id); !request.empty()) {
    request.mapped()(std::move(envelope.message));
  } else if (envelope.message && std::holds_alternative<local::PoolChanged>(*envelope.message)) {
    ask_for_plan();
  } else if (envelope.message && std::holds_alternative<local::Stop>(*envelope.message)) {
    handlers_.on_stop();
  }
}

void ManagerLine::report(local::PoolStatus status) {
  if (socket_ && socket_->backlog() == 0) {
    socket_->send({}, local::ReportPool{std::move(status)});
  }
}

void ManagerLine::fetch(local::FetchPackage request, OnPiece on_piece) {
  ask(std::move(request), [on_piece = std::move(on_piece)](Result<local::Message> reply) {
    on_piece(local::as_reply<local::PackagePiece>(std::move(reply)));
  });
}

}  // namespace porpoise::accel
