// The real-time promise: in steady state, no page fault, allocation or system call.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/rig/needs.hpp"
#include "tests/rig/procfs.hpp"
#include "tests/rig/steps.hpp"
#include "tests/rig/syscall.hpp"
#include "tests/system/disturbance.hpp"

namespace porpoise::test {
namespace {

constexpr std::size_t kMessage = 8 * kKiB;
constexpr std::size_t kSlots = 16;
// Few, because two spinning programs on a busy machine may take a time slice for each. It is enough
// to touch every page of the segments, and to wrap the rings many times.
constexpr std::size_t kRounds = 64;

// Allocates only when the claim is false.
void require(bool claim, const char* what) {
  if (!claim) {
    throw std::runtime_error(what);
  }
}

template <class T>
void require_timeout(const Result<T>& result) {
  require(!result && result.error().code() == Errc::timed_out, "a wait did not time out");
}

// What one side owns.
struct Inbox {
  explicit Inbox(const Session& session)
      : segment(offer(session, 3 * kSlots * kMessage)),
        mapping(ok(segment.map())),
        interrupt(ok(Interrupt::create(session, kInterrupt))),
        data_interrupt(ok(DataInterrupt::create(session, kInterrupt))),
        listener(ok(Listener::create(session, kPort))) {}

  LocalSegment segment;
  Mapping mapping;
  Interrupt interrupt;
  DataInterrupt data_interrupt;
  Listener listener;
};

// One of two programs that do the same in each round: send by every means, then check what came.
class Controller {
 public:
  Controller(const Session& session, NodeId other)
      : inbox_(session),
        segment_(ok(RemoteSegment::connect(session, other, kSegment, kPatiently))),
        window_(ok(segment_.map())),
        sequence_(ok(Sequence::create(segment_))),
        queue_(ok(DmaQueue::create(session))),
        bell_(ok(RemoteInterrupt::connect(session, other, kInterrupt, kPatiently))),
        data_bell_(ok(RemoteDataInterrupt::connect(session, other, kInterrupt, kPatiently))),
        out_(ok(
            Channel::connect(session, other, kPort, {.wait = kPatience, .max_message = kMessage}))),
        in_(ok(inbox_.listener.accept(kPatience))),
        set_(ok(WaitSet::create(session))) {
    ok(set_.add(0, in_));
  }

  void run(std::size_t rounds) {
    for (const std::size_t end = round_ + rounds; round_ < end; ++round_) {
      fill(data_, round_);
      exchange_memory();
      exchange_messages();
      meet_timeouts();
    }
  }

 private:
  static constexpr ConnectOptions kPatiently{.wait = kPatience};

  void check(ConstBytes arrived) const {
    require(!arrived.empty() && std::equal(arrived.begin(), arrived.end(), data_.begin()),
            "wrong data arrived");
  }

  void exchange_memory() {
    const std::size_t offset = round_ % kSlots * 3 * kMessage;
    porpoise::copy_bytes(window_.data() + offset, data_.data(), kMessage);
    ok(segment_.put(offset + kMessage, data_));
    ok(queue_.push(data_, segment_, offset + 2 * kMessage));
    ok(queue_.wait(kPatience));
    require(sequence_.check() == SequenceStatus::ok, "the sequence failed");
    ok(bell_.trigger());
    ok(inbox_.interrupt.wait(kPatience));
    for (std::size_t part = 0; part < 3; ++part) {
      check(inbox_.mapping.bytes().subspan(offset + part * kMessage, kMessage));
    }
  }

  void exchange_messages() {
    const auto deadline = Clock::now() + kPatience;
    ok(out_.send(data_, deadline));
    require(ok(out_.try_send(ConstBytes(data_).first(8))) == Push::done, "the ring is full");
    fill(ok(out_.reserve(100, deadline)), round_);
    ok(out_.commit(100));
    check(Bytes(scratch_).first(ok(in_.receive(scratch_, deadline))));
    WaitSet::Key key = 0;
    ok(set_.wait({&key, 1}, deadline));
    check(Bytes(scratch_).first(ok(in_.try_receive(scratch_)).value()));
    check(ok(in_.peek(deadline)));
    ok(in_.consume());
  }

  // Nothing more comes by channel or interrupt until both sides have passed the data interrupt.
  void meet_timeouts() {
    require(!ok(in_.try_receive(scratch_)), "a message too many");
    require_timeout(in_.receive(scratch_, 100us));
    require_timeout(in_.receive(scratch_, Clock::now() + 10us));
    require_timeout(inbox_.interrupt.wait(10us));
    require(ok(data_bell_.trigger(ConstBytes(data_).first(DataInterrupt::kMaxSize))) == Push::done,
            "the data interrupt is full");
    check(Bytes(scratch_).first(ok(inbox_.data_interrupt.wait(scratch_, kPatience)).size));
  }

  Inbox inbox_;
  RemoteSegment segment_;
  Mapping window_;
  Sequence sequence_;
  DmaQueue queue_;
  RemoteInterrupt bell_;
  RemoteDataInterrupt data_bell_;
  Channel out_;
  Channel in_;
  WaitSet set_;
  Buffer data_ = Buffer(kMessage);
  Buffer scratch_ = Buffer(kMessage);
  std::size_t round_ = 0;
};

void expect_undisturbed(const std::function<void()>& warm_up, const std::function<void()>& work) {
  const Disturbances found = disturbances_of(warm_up, work);
  EXPECT_EQ(found.page_faults, 0);
  EXPECT_EQ(found.allocations, 0);
  EXPECT_EQ(found.system_calls, std::vector<int>{});
}

// One round of warming up touches a sixteenth of the segments and a quarter of the rings.
void control_loop(const SessionOptions& options, NodeId other, int cpu) {
  const auto session = ok(Session::open(options));
  Controller controller(session, other);
  expect_undisturbed(
      [&] {
        pin_to(cpu);
        controller.run(1);
      },
      [&] { controller.run(kRounds); });
  // Keeps this end until the other is no longer watched: its wait would free a leaver's ring.
  controller.run(1);
}

struct Detectors : testing::Test {
  void SetUp() override {
    if (kSanitized) {
      GTEST_SKIP() << "sanitizers fault, allocate and call the kernel on their own account";
    }
  }
};

struct RealTime : Detectors {
  void SetUp() override {
    Detectors::SetUp();
    if (IsSkipped()) {
      return;
    }
    rlimit lockable{};
    checked(::getrlimit(RLIMIT_MEMLOCK, &lockable), "getrlimit");
    NEEDS(::geteuid() == 0 || lockable.rlim_cur >= 4 * kMiB, "ulimit -l of 4096 or more");
    NEEDS(allowed_cpus().size() >= 2, "two CPUs");
    const auto tick = [] { (void)Clock::now(); };
    NEEDS(disturbances_of(tick, tick).system_calls.empty(), "a clock that needs no system call");
  }
};

TEST_F(Detectors, SeeAPageFault) {
  void* page = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(page, MAP_FAILED);
  const auto touch = [&] { *static_cast<volatile char*>(page) = 1; };
  EXPECT_GE(disturbances_of([] {}, touch).page_faults, 1);
  EXPECT_EQ(disturbances_of(touch, touch).page_faults, 0);
  ::munmap(page, 1);
}

TEST_F(Detectors, SeeTheAllocationsAndSystemCallsOfTheLibraryItself) {
  const Cluster cluster({.nodes = 1});
  const auto session = cluster.open(kNear);
  const auto create = [&] { ok(LocalSegment::create(session, kAnyId, 1)); };
  const Disturbances found = disturbances_of(create, create);
  EXPECT_GT(found.allocations, 0);
  EXPECT_FALSE(found.system_calls.empty());
}

TEST_F(Detectors, NameExactlyTheSystemCallsOfTheWork) {
  const auto found = disturbances_of([] { ::getpgid(0); }, [] { ::getppid(); });
  EXPECT_EQ(found.system_calls, std::vector<int>{SYS_getppid});
}

TEST_F(RealTime, SteadyTrafficMakesNoPageFaultAllocationOrSystemCallAtEitherEnd) {
  const Cluster cluster;
  const auto cpus = allowed_cpus();
  const auto options = [&](NodeId node) {
    return SessionOptions{.node = node, .runtime_dir = cluster.runtime_dir(), .real_time = true};
  };
  const auto partner = Peer().start([](auto... given) { control_loop(given...); }, options(kFar),
                                    kNear, cpus.back());
  control_loop(options(kNear), kFar, cpus.front());
  partner.get();
}

TEST_F(RealTime, BackPressureMakesNoneEither) {
  TwoNodes both({}, {.real_time = true});
  auto ends = open_channel(both.near, both.far, {.max_message = kMessage});
  const Buffer data(kMessage);
  send_until_full(ends.near, kMessage);
  const auto push_in_vain = [&] {
    require(ok(ends.near.try_send(data)) == Push::full, "a full ring took a message");
    require_timeout(ends.near.send(data, 1ms));
    require_timeout(ends.near.reserve(kMessage, Clock::now() + 1ms));
    require_timeout(ends.near.write(data, 1ms));
  };
  expect_undisturbed(push_in_vain, push_in_vain);
}

TEST_F(RealTime, SessionsLockWhatTheyMapAndOthersDoNot) {
  constexpr std::size_t kSize = 512 * kKiB;
  for (const bool real_time : {false, true}) {
    const TwoNodes both({}, {.real_time = real_time});
    std::size_t locked = locked_bytes(::getpid());
    const auto has_locked = [&](std::size_t more) {
      const std::size_t before = std::exchange(locked, locked_bytes(::getpid()));
      return locked >= before + more;
    };
    const auto ours = offer(both.near, kSize);
    const auto local = ok(ours.map());
    EXPECT_EQ(has_locked(kSize), real_time);
    const auto theirs = offer(both.far, kSize);
    const auto connection = connect_to(both.near);
    const auto remote = ok(connection.map());
    EXPECT_EQ(has_locked(kSize), real_time);
    const auto ends = open_channel(both.near, both.far, {.max_message = kSize / 8});
    EXPECT_EQ(has_locked(kSize), real_time);
  }
}

}  // namespace
}  // namespace porpoise::test
