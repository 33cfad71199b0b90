// What the provider advertises, and how its objects answer misuse.
#include <rdma/fi_atomic.h>

#include "tests/provider/station.hpp"

namespace porpoise::test {
namespace {

using FiInterface = Provider;

Info ask(const std::function<void(fi_info&)>& wish) {
  const Info hints = hints_for(kFar);
  wish(*hints);
  fi_info* found = nullptr;
  const int outcome = fi_getinfo(kApi, nullptr, nullptr, 0, hints.get(), &found);
  EXPECT_EQ(outcome, found != nullptr ? 0 : -FI_ENODATA);
  return {found, fi_freeinfo};
}

TEST_F(FiInterface, GrantsWhatIsAskedForAndWhatThatImplies) {
  const Info info = ask([](fi_info& hints) {
    hints.caps = FI_TAGGED | FI_REMOTE_COMM;
    hints.mode = FI_CONTEXT;
    hints.domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
  });
  EXPECT_EQ(info->caps, FI_TAGGED | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);
  EXPECT_EQ(std::tuple(info->mode, info->domain_attr->mr_mode, info->next),
            std::tuple(0UL, 0, nullptr));
  EXPECT_STREQ(info->domain_attr->name, "node8");
  EXPECT_EQ(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
}

TEST_F(FiInterface, OffersNothingThatItLacks) {
  for (const std::uint64_t capability : {FI_ATOMIC, FI_MULTICAST, FI_COLLECTIVE, FI_MULTI_RECV,
                                         FI_TRIGGER, FI_FENCE, FI_HMEM, FI_SHARED_AV}) {
    EXPECT_FALSE(ask([&](fi_info& hints) { hints.caps = FI_MSG | capability; })) << capability;
  }
  EXPECT_FALSE(ask([](fi_info& hints) { hints.ep_attr->type = FI_EP_MSG; }));
  EXPECT_FALSE(ask([](fi_info& hints) { hints.ep_attr->tx_ctx_cnt = 2; }));
  EXPECT_FALSE(ask([](fi_info& hints) { hints.addr_format = FI_SOCKADDR_IN; }));
  EXPECT_FALSE(ask([](fi_info& hints) { hints.tx_attr->msg_order = FI_ORDER_WAR; }));
  EXPECT_FALSE(ask([](fi_info& hints) { hints.tx_attr->inject_size = 257; }));
  EXPECT_FALSE(ask([](fi_info& hints) { hints.rx_attr->iov_limit = 5; }));
  EXPECT_FALSE(ask([](fi_info& hints) { hints.domain_attr->data_progress = FI_PROGRESS_AUTO; }));
  EXPECT_FALSE(ask([](fi_info& hints) { hints.domain_attr->name[4] = '9'; }));
}

TEST_F(FiInterface, OffersNothingWithoutANodeManager) {
  cluster.kill_manager(kFar);
  EXPECT_FALSE(ask([](fi_info& /*hints*/) {}));
}

TEST_F(FiInterface, RefusesCallsThatTheEndpointCannotCarryOut) {
  Pair pair({.caps = FI_TAGGED, .wait = FI_WAIT_NONE});
  fid_ep* const ep = pair.near.ep.get();
  const std::array<iovec, 5> five{};
  const fi_msg_tagged call{nullptr, nullptr, 0, 0, 0, 0, nullptr, 0};
  EXPECT_EQ(fi_tsend(ep, nullptr, 0, nullptr, 1, 0, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_tsend(ep, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_tsend(ep, nullptr, SIZE_MAX, nullptr, 0, 0, nullptr), -FI_EMSGSIZE);
  EXPECT_EQ(fi_tsendv(ep, five.data(), nullptr, five.size(), 0, 0, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_tsendmsg(ep, &call, FI_FENCE), -FI_EBADFLAGS);
  EXPECT_EQ(fi_trecvmsg(ep, &call, FI_DISCARD), -FI_EBADFLAGS);
  EXPECT_EQ(fi_send(ep, nullptr, 0, nullptr, 0, nullptr), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_inject_atomic(ep, nullptr, 0, 0, 0, 0, FI_INT8, FI_SUM), -FI_ENOSYS);
  EXPECT_EQ(fi_cq_sread(pair.near.cq.get(), nullptr, 1, nullptr, 0), -FI_EINVAL);
  EXPECT_EQ(fi_ep_bind(ep, &pair.near.counter->fid, FI_SEND), -FI_EOPBADSTATE);
  EXPECT_EQ(fi_close(&pair.near.cq->fid), -FI_EBUSY);
  EXPECT_EQ(fi_close(&pair.near.domain->fid), -FI_EBUSY);
}

TEST_F(FiInterface, AnEndpointNeedsItsBindingsFirst) {
  const Pair pair;
  fid_ep* raw = nullptr;
  must_work(fi_endpoint(pair.near.domain.get(), pair.near.info.get(), &raw, nullptr));
  const Owned<fid_ep> ep(raw);
  EXPECT_EQ(fi_tinject(raw, nullptr, 0, 0, 0), -FI_EOPBADSTATE);
  EXPECT_EQ(fi_enable(raw), -FI_ENOAV);
  EXPECT_EQ(fi_ep_bind(raw, &pair.far.av->fid, 0), -FI_EINVAL);
  must_work(fi_ep_bind(raw, &pair.near.av->fid, 0));
  EXPECT_EQ(fi_enable(raw), -FI_ENOCQ);
  std::size_t size = 0;
  EXPECT_EQ(fi_getname(&raw->fid, nullptr, &size), -FI_ETOOSMALL);
  EXPECT_EQ(size, sizeof(Address));
}

TEST_F(FiInterface, AnAddressVectorReusesIndexesAndRefusesForeignAddresses) {
  Pair pair;
  pair.connect();
  Station third(kFar);
  fid_av* const av = pair.near.av.get();
  fi_addr_t index = 0;
  must_work(fi_av_remove(av, &index, 1, 0));
  EXPECT_EQ(fi_av_remove(av, &index, 1, 0), -FI_EINVAL);
  EXPECT_EQ(fi_tinject(pair.near.ep.get(), nullptr, 0, 0, 1), -FI_EINVAL);

  const std::array addresses{Address{.version = 0}, third.name()};
  std::array<fi_addr_t, 2> indexes{};
  std::array<int, 2> errors{};
  EXPECT_EQ(fi_av_insert(av, addresses.data(), 2, indexes.data(), FI_SYNC_ERR, errors.data()), 1);
  EXPECT_EQ(std::tuple(indexes[0], indexes[1], errors[0], errors[1]),
            std::tuple(FI_ADDR_NOTAVAIL, 0UL, FI_EINVAL, 0));
  Address found;
  std::size_t size = sizeof found;
  must_work(fi_av_lookup(av, 0, &found, &size));
  EXPECT_EQ(found, third.name());
  std::array<char, 14> words{};
  size = words.size();
  EXPECT_STREQ(fi_av_straddr(av, &found, words.data(), &size), "porpoise://8:");
  pair.near.send({}, 1);
  third.receive({}, 1);
  EXPECT_EQ(third.next({&pair.near}).err, 0);
}

TEST_F(FiInterface, AnEventQueueCarriesTheProgramsOwnEvents) {
  const Station station(kNear);
  fi_eq_attr attributes{};
  attributes.wait_obj = FI_WAIT_UNSPEC;
  fid_eq* raw = nullptr;
  must_work(fi_eq_open(station.fabric.get(), &attributes, &raw, nullptr));
  const Owned<fid_eq> queue(raw);
  std::uint32_t kind = 0;
  fi_eq_entry entry{nullptr, nullptr, 5};
  EXPECT_EQ(fi_eq_write(raw, FI_JOIN_COMPLETE, &entry, sizeof entry, 0), sizeof entry);
  entry = {};
  EXPECT_EQ(fi_eq_read(raw, &kind, &entry, 1, 0), -FI_ETOOSMALL);
  EXPECT_EQ(fi_eq_sread(raw, &kind, &entry, sizeof entry, -1, 0), sizeof entry);
  EXPECT_EQ(std::tuple(kind, entry.data), std::tuple(FI_JOIN_COMPLETE, 5UL));
  EXPECT_EQ(fi_eq_read(raw, &kind, &entry, sizeof entry, 0), -FI_EAGAIN);
}

}  // namespace
}  // namespace porpoise::test
