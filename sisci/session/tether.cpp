#include "sisci/session/tether.hpp"

namespace porpoise::detail {

Result<std::unique_ptr<Tether>> Tether::create(SessionCore& session,
                                               std::shared_ptr<fabric::Connection> connection,
                                               local::Far far) {
  auto tether = std::make_unique<Tether>(session, std::move(connection), far);
  tether->watch_ = TRY(session.loop().watch(tether->connection_->descriptor(),
                                            [raw = tether.get()] { raw->on_readable(); }));
  return tether;
}

Tether::Tether(SessionCore& session, std::shared_ptr<fabric::Connection> connection, local::Far far)
    : session_(session), connection_(std::move(connection)), far_(far) {
  session_.enlist(*this, far_.node);
}

Tether::~Tether() {
  count_traffic();
  session_.strike(*this);
  watch_.reset();
  if (shared_) {
    announce_end();
  } else {
    connection_->hang_up();
  }
}

void Tether::announce_end() {
  if (handlers_.allows_announced_end) {
    send({fabric::Notice::Kind::leaving});
  }
}

void Tether::report_to(Handlers handlers) {
  count_traffic();
  handlers_ = std::move(handlers);
  counted_ = handlers_.bytes_moved ? handlers_.bytes_moved() : 0;
  if (session_.exit_announced()) {
    announce_end();
  }
  link_ = seen_ = connection_->link();
  if (!link_.up && handlers_.on_link) {
    handlers_.on_link(false);
  }
}

void Tether::count_traffic() {
  if (handlers_.bytes_moved) {
    const std::uint64_t before = std::exchange(counted_, handlers_.bytes_moved());
    session_.add_traffic(far_, counted_ - before);
  }
}

void Tether::check_link() {
  if (handlers_.on_link && connection_->link().changes != link_.changes) {
    session_.check_links();
  }
}

void Tether::report_link() {
  report_link_change();
  if (handlers_.on_link_news) {
    handlers_.on_link_news();
  }
}

void Tether::report_link_change() {
  const fabric::LinkState before = std::exchange(link_, seen_);
  if (link_.changes == before.changes || !watch_ || !handlers_.on_link) {
    return;
  }
  // A failure that was over before we looked still lost stores, so it is still reported.
  if (before.up) {
    handlers_.on_link(false);
  }
  if (link_.up) {
    handlers_.on_link(true);
  }
}

void Tether::on_readable() {
  using enum fabric::Notice::Kind;
  std::optional<fabric::Notice> notice = connection_->receive();
  check_link();  // After the receive, which is what stops a change from waking us again.
  if (!notice) {
    return;
  }
  if (notice->kind == leaving) {
    end_announced_ = handlers_.allows_announced_end;
    return;
  }
  // Of those who share an end, only one gets to read the goodbye.
  if (notice->kind == lost && (end_announced_ || shared_)) {
    notice->kind = goodbye;
  }
  if (notice->is_last()) {
    watch_.reset();
  }
  const auto on_notice = handlers_.on_notice;
  on_notice(*notice);
}

}  // namespace porpoise::detail
