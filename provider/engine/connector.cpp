#include "provider/engine/connector.hpp"

#include "provider/engine/settings.hpp"
#include "sisci/os/bytes.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::provider {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostThreads = 8;
constexpr std::size_t kBacklog = 1024;
constexpr WaitSet::Key kListenerKey = 0;

// A port is missing for a moment after its node manager has restarted.
constexpr os::Clock::duration kPatienceWithPorts = 2s;
constexpr os::Clock::duration kLongCall = 30s;
constexpr os::Clock::duration kShortestPause = 2ms;
constexpr os::Clock::duration kLongestPause = 250ms;

/// Later versions may say more, or less.
template <class T>
T start_of(ConstBytes bytes) noexcept {
  T value;
  std::memset(static_cast<void*>(&value), 0, sizeof value);
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

}  // namespace

Result<std::unique_ptr<Connector>> Connector::create(const Session& session,
                                                     os::Clock::duration patience) {
  Listener listener = TRY(Listener::create(
      session, kAnyId,
      {.backlog = kBacklog, .max_message = kLargestRecord, .outage_limit = patience}));
  WaitSet callers = TRY(WaitSet::create(session));
  TRY(callers.add(kListenerKey, TRY(listener.descriptor())));
  os::Doorbell bell = TRY(os::Doorbell::create());
  auto connector = std::make_unique<Connector>(session, patience, std::move(listener),
                                               std::move(callers), std::move(bell));
  TRY(connector->start_thread(&Connector::answer_calls));
  return connector;
}

Connector::Connector(const Session& session, os::Clock::duration patience, Listener listener,
                     WaitSet callers, os::Doorbell bell)
    : session_(session),
      patience_(patience),
      listener_(std::move(listener)),
      callers_(std::move(callers)),
      bell_(std::move(bell)),
      address_{.node = session.node(), .port = listener_.port(), .token = os::random_number()} {}

Connector::~Connector() {
  {
    const Lock lock(mutex_);
    closing_ = true;
  }
  job_added_.notify_all();
  callers_.wake();
  threads_.clear();
}

Result<> Connector::start_thread(void (Connector::*body)()) {
  const cpu_set_t cpus = TRY(os::cpu_set_of({}));
  threads_.push_back(
      TRY(os::Thread::start("porpoise-fi", cpus, [this, body] { (this->*body)(); })));
  return {};
}

// ---- Being dialled.

void Connector::answer_calls() {
  std::map<WaitSet::Key, Channel> silent;
  WaitSet::Key last_key = kListenerKey;
  for (WaitSet::Key key = 0; !closing_;) {
    if (callers_.wait({&key, 1}).value_or(0) == 0) {
      continue;
    }
    if (key == kListenerKey) {
      Result<Channel> channel = listener_.accept(kNoWait);
      if (!channel && channel.error().code() != Errc::timed_out) {
        std::ignore = callers_.remove(kListenerKey);
      } else if (channel && callers_.add(++last_key, *channel)) {
        silent.emplace(last_key, std::move(*channel));
      }
      continue;
    }
    std::ignore = callers_.remove(key);
    Channel channel = std::move(silent.extract(key).mapped());
    if (const Result<ConstBytes> hello = channel.peek(kNoWait)) {
      answer(std::move(channel), *hello);
    }
  }
}

void Connector::answer(Channel channel, ConstBytes hello) {
  const auto said = start_of<Hello>(hello);
  const bool is_sound = said.from.version == kProtocolVersion && said.to == address_ &&
                        said.from.node == channel.peer() && channel.max_message() == kLargestRecord;
  // Held until the news is out, so that no dial of our own can be given up in between.
  const Lock lock(mutex_);
  const Verdict verdict{.word = is_sound ? judge(said) : Verdict::Word::stranger};
  if (channel.consume() && channel.send(bytes_of(verdict), patience_) &&
      verdict.word == Verdict::Word::welcome) {
    settle({said.from, std::move(channel), said.from == address_});
  }
}

Verdict::Word Connector::judge(const Hello& hello) {
  const auto known = peers_.find(hello.from);
  // Of two that dial each other at once, the lower wins.
  const bool is_welcome = known == peers_.end() || hello.from == address_ ||
                          (known->second == Stage::dialling && hello.from < address_);
  return is_welcome ? Verdict::Word::welcome : Verdict::Word::crossed;
}

// ---- Dialling.

void Connector::dial(const Address& peer) {
  const Lock lock(mutex_);
  if (!peers_.emplace(peer, Stage::dialling).second) {
    return;
  }
  if (const Result<> added = add_job({.peer = peer}); !added) {
    settle({peer, Failure(added.error())});
  }
}

void Connector::dispose(Channel channel) {
  const Lock lock(mutex_);
  std::ignore = add_job({.leftover = std::move(channel)});  // If that fails, it is closed here.
}

Result<> Connector::add_job(Job job) {
  if (idle_workers_ <= jobs_.size() && threads_.size() < kMostThreads) {
    if (Result<> started = start_thread(&Connector::work); !started && threads_.size() == 1) {
      return started;
    }
  }
  jobs_.emplace(os::Clock::now(), std::move(job));
  job_added_.notify_one();
  return {};
}

void Connector::work() {
  for (Lock lock(mutex_); !closing_;) {
    const os::Deadline due = jobs_.empty() ? os::Deadline::max() : jobs_.begin()->first;
    if (due <= os::Clock::now()) {
      work_on(std::move(jobs_.extract(jobs_.begin()).mapped()), lock);
    } else {
      ++idle_workers_;
      job_added_.wait_until(lock, due);
      --idle_workers_;
    }
  }
}

void Connector::work_on(Job job, Lock& lock) {
  if (job.leftover) {
    lock.unlock();
    job.leftover.reset();
    return lock.lock();
  }
  if (peers_[job.peer] == Stage::settled) {
    return;
  }
  lock.unlock();
  Result<Channel> channel = call(job);
  lock.lock();
  if (peers_[job.peer] == Stage::settled) {
    return;
  }
  if (channel || !is_worth_retrying(job, channel.error().code())) {
    return settle({job.peer, std::move(channel)});
  }
  job.pause = std::clamp(2 * job.pause, kShortestPause, kLongestPause);
  const os::Deadline due = os::Clock::now() + job.pause;
  jobs_.emplace(due, std::move(job));
  job_added_.notify_all();  // This worker may take a long job first.
}

Result<Channel> Connector::call(Job& job) {
  const Address& peer = job.peer;
  // Each call that a stopped peer misses holds memory until it runs again, so those are long.
  const Timeout wait = job.failing_with == Errc::timed_out ? Timeout(kLongCall) : kNoWait;
  Channel channel = TRY(Channel::connect(session_, peer.node, peer.port,
                                         {.adapter = settings().adapter,
                                          .wait = wait,
                                          .max_message = kLargestRecord,
                                          .outage_limit = patience_}));
  TRY(channel.send(bytes_of(Hello{address_, peer})));
  const Verdict verdict = TRY(await_verdict(channel));
  if (verdict.version != kProtocolVersion) {
    return fail(Errc::version_mismatch,
                "it speaks version {} of the protocol, and this provider version {}",
                verdict.version, kProtocolVersion);
  }
  switch (verdict.word) {
    case Verdict::Word::welcome:
      return channel;
    case Verdict::Word::crossed:
      job.has_met_silence = false;
      return fail(Errc::refused, "it takes no channel from this endpoint");
    default:
      return fail(Errc::not_found, "it has been closed, and another endpoint has its port");
  }
}

Result<Verdict> Connector::await_verdict(Channel& channel) {
  Result<ConstBytes> said = channel.peek(kLongestPause);
  while (!said && said.error().code() == Errc::timed_out && !closing_) {
    said = channel.peek(kLongestPause);
  }
  const auto verdict = start_of<Verdict>(TRY(said));
  TRY(channel.consume());
  return verdict;
}

bool Connector::is_worth_retrying(Job& job, Errc code) const {
  const os::Deadline now = os::Clock::now();
  if (std::exchange(job.failing_with, code) != code) {
    job.failing_since = now;
  }
  switch (code) {
    case Errc::timed_out:  // The peer is stopped, which is slow and not dead.
      job.has_met_silence = true;
      return true;
    case Errc::refused:  // In the end its node takes no more calls for it.
      return job.has_met_silence || now - job.failing_since < patience_;
    case Errc::link_down:
    case Errc::no_node_manager:
    case Errc::node_unreachable:
      return now - job.failing_since < patience_;
    case Errc::not_found:
    case Errc::closed:
    case Errc::peer_lost:
      return now - job.failing_since < kPatienceWithPorts;
    default:
      return false;
  }
}

// ---- Handing over.

void Connector::settle(News news) {
  if (!news.is_own_far_end) {
    peers_[news.peer] = Stage::settled;
  }
  news_.push_back(std::move(news));
  has_news_ = true;
  bell_.ring();
}

std::deque<Connector::News> Connector::take_news() {
  const Lock lock(mutex_);
  has_news_ = false;
  bell_.clear();
  return std::exchange(news_, {});
}

}  // namespace porpoise::provider
