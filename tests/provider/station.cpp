#include "tests/provider/station.hpp"

namespace porpoise::test {
namespace {

template <class T, class Parent, class Attributes>
Owned<T> opened(int (*open)(Parent*, Attributes*, T**, void*), Parent* parent,
                Attributes* attributes) {
  T* object = nullptr;
  must_work(open(parent, attributes, &object, nullptr));
  return Owned<T>(object);
}

}  // namespace

void use_provider(const std::string& runtime_dir) {
  const std::filesystem::path build = std::filesystem::path(program("porpoise")) / "../..";
  ::setenv("FI_PROVIDER_PATH", (build / "lib/libfabric").lexically_normal().c_str(), 1);
  ::setenv("FI_PROVIDER", "porpoise", 1);
  ::setenv("FI_PORPOISE_UNEXPECTED", std::to_string(kBudget).c_str(), 1);
  ::setenv("PORPOISE_RUNTIME_DIR", runtime_dir.c_str(), 1);
}

Info hints_for(NodeId node) {
  Info hints(fi_allocinfo(), fi_freeinfo);
  hints->fabric_attr->prov_name = ::strdup("porpoise");
  hints->domain_attr->name = ::strdup(("node" + text(node)).c_str());
  return hints;
}

void must_work(ssize_t outcome, const char* file, int line) {
  if (outcome != 0) {
    internal::give_up(Error(Errc::system, fi_strerror(static_cast<int>(-outcome))), file, line);
  }
}

Station::Station(NodeId node, const StationOptions& options) {
  const Info hints = hints_for(node);
  hints->caps = options.caps;
  hints->domain_attr->mr_mode = options.mr_mode;
  fi_info* found = nullptr;
  must_work(fi_getinfo(kApi, nullptr, nullptr, 0, hints.get(), &found));
  info.reset(found);
  fid_fabric* raw = nullptr;
  must_work(fi_fabric(info->fabric_attr, &raw, nullptr));
  fabric.reset(raw);
  domain = opened(fi_domain, fabric.get(), info.get());
  fi_av_attr av_attributes{};
  av = opened(fi_av_open, domain.get(), &av_attributes);
  fi_cq_attr cq_attributes{};
  cq_attributes.format = FI_CQ_FORMAT_TAGGED;
  cq_attributes.wait_obj = options.wait;
  cq = opened(fi_cq_open, domain.get(), &cq_attributes);
  fi_cntr_attr counter_attributes{};
  counter_attributes.wait_obj = options.wait;
  counter = opened(fi_cntr_open, domain.get(), &counter_attributes);
  ep = opened(fi_endpoint, domain.get(), info.get());
  must_work(fi_ep_bind(ep.get(), &av->fid, 0));
  must_work(fi_ep_bind(ep.get(), &cq->fid, FI_TRANSMIT | FI_RECV | options.bind_flags));
  if (options.counted != 0) {
    must_work(fi_ep_bind(ep.get(), &counter->fid, options.counted));
  }
  must_work(fi_enable(ep.get()));
}

Address Station::name() const {
  Address address;
  std::size_t size = sizeof address;
  must_work(fi_getname(&ep->fid, &address, &size));
  return address;
}

fi_addr_t Station::learn(const Address& address) const {
  fi_addr_t index = 0;
  must_work(fi_av_insert(av.get(), &address, 1, &index, 0, nullptr) - 1);
  return index;
}

void Station::poll() {
  for (;;) {
    Done entry{};
    const ssize_t count = fi_cq_readfrom(cq.get(), &entry, 1, &entry.source);
    if (count == -FI_EAGAIN) {
      return;
    }
    must_work((count == -FI_EAVAIL ? fi_cq_readerr(cq.get(), &entry, 0) : count) - 1);
    if (entry.err != 0) {
      entry.reason = fi_cq_strerror(cq.get(), entry.prov_errno, entry.err_data, nullptr, 0);
    }
    done.push_back(std::move(entry));
  }
}

Done Station::next(std::initializer_list<Station*> others) {
  for (const auto deadline = Clock::now() + kPatience; done.empty(); poll()) {
    must_work(Clock::now() < deadline ? 0 : -FI_ETIMEDOUT);
    std::for_each(others.begin(), others.end(), std::mem_fn(&Station::poll));
  }
  Done first = std::move(done.front());
  done.pop_front();
  return first;
}

void Station::send(ConstBytes bytes, std::uint64_t tag, void* context, fi_addr_t to) const {
  must_work(fi_tsend(ep.get(), bytes.data(), bytes.size(), nullptr, to, tag, context));
}

void Station::receive(Bytes buffer, std::uint64_t tag, void* context, std::uint64_t ignore,
                      fi_addr_t from) const {
  must_work(fi_trecv(ep.get(), buffer.data(), buffer.size(), nullptr, from, tag, ignore, context));
}

ssize_t Station::receive_with(std::uint64_t flags, std::uint64_t tag, void* context, Bytes buffer,
                              fi_addr_t from) const {
  const iovec piece{buffer.data(), buffer.size()};
  const fi_msg_tagged call{&piece, nullptr, 1, from, tag, 0, context, 0};
  return fi_trecvmsg(ep.get(), &call, flags);
}

Owned<fid_mr> Station::expose(Bytes memory, std::uint64_t key, std::uint64_t access) const {
  fid_mr* region = nullptr;
  must_work(
      fi_mr_reg(domain.get(), memory.data(), memory.size(), access, 0, key, 0, &region, nullptr));
  return Owned<fid_mr>(region);
}

Remote<Station> Provider::start_station(const Station& peer) const {
  Remote<Station> station = Peer().make(
      [](const std::string& runtime_dir) {
        use_provider(runtime_dir);
        return Station(kFar);
      },
      cluster.runtime_dir().string());
  peer.learn(station.call(
      [](Station& own, Address address) {
        own.learn(address);
        return own.name();
      },
      peer.name()));
  return station;
}

Pair::Pair(const StationOptions& near_options, const StationOptions& far_options)
    : near(kNear, near_options), far(kFar, far_options) {
  near.learn(far.name());
  far.learn(near.name());
}

ssize_t Pair::retry(const std::function<ssize_t()>& call) {
  ssize_t outcome = call();
  for (const auto deadline = Clock::now() + kPatience;
       outcome == -FI_EAGAIN && Clock::now() < deadline; outcome = call()) {
    near.poll();
    far.poll();
  }
  return outcome;
}

void Pair::connect() {
  constexpr std::uint64_t kGreeting = 0xfeed'0000'0000;
  must_work(far.receive_with(FI_COMPLETION, kGreeting, nullptr));
  must_work(retry([this] { return fi_tinject(near.ep.get(), nullptr, 0, 0, kGreeting); }));
  must_work(-far_done().err);
}

void Pair::settle() {
  for (int round = 0; round < 2000; ++round) {
    near.poll();
    far.poll();
  }
}

}  // namespace porpoise::test
