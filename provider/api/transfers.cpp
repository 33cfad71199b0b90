#include "provider/api/transfers.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "provider/api/endpoint.hpp"
#include "provider/api/info.hpp"

namespace porpoise::provider {
namespace {

constexpr std::uint64_t kPlainSend = FI_MSG | FI_SEND;
constexpr std::uint64_t kPlainReceive = FI_MSG | FI_RECV;
constexpr std::uint64_t kTaggedSend = FI_TAGGED | FI_SEND;
constexpr std::uint64_t kTaggedReceive = FI_TAGGED | FI_RECV;
constexpr std::uint64_t kRead = FI_RMA | FI_READ;
constexpr std::uint64_t kWrite = FI_RMA | FI_WRITE;
constexpr std::uint64_t kProbes = FI_PEEK | FI_CLAIM | FI_DISCARD;

/// Where a call's flags come from.
enum class Form : std::uint8_t { defaults, given, inject };

constexpr bool receives(std::uint64_t kind) noexcept { return (kind & FI_RECV) != 0; }

constexpr std::uint64_t flags_allowed_for(std::uint64_t kind) noexcept {
  if (receives(kind)) {
    return FI_MORE | kReceiveFlags | (kind == kTaggedReceive ? kProbes : 0);
  }
  return FI_MORE |
         (kind == kRead ? kTransmitFlags & ~FI_INJECT : kTransmitFlags | FI_REMOTE_CQ_DATA);
}

/// SIZE_MAX if the sum overflows.
std::size_t total_size(Buffers buffers) noexcept {
  std::size_t total = 0;
  for (const iovec& buffer : buffers) {
    total += std::min(buffer.iov_len, SIZE_MAX - total);
  }
  return total;
}

template <std::uint64_t kKind>
[[gnu::always_inline]] inline int hand_over(Engine& engine, const Order& order, Buffers buffers,
                                            fi_addr_t peer) {
  if constexpr (receives(kKind)) {
    return (order.flags & kProbes) != 0 ? engine.probe(order, buffers, peer)
                                        : engine.receive(order, buffers, peer);
  } else {
    if (order.size > ((order.flags & FI_INJECT) != 0 ? kInjectSize : kLargestMessage)) {
      return refuse(FI_EMSGSIZE, "the size is above inject_size or max_msg_size");
    }
    return engine.transmit(order, buffers, peer);
  }
}

template <std::uint64_t kKind, Form kForm = Form::defaults>
[[gnu::always_inline]] inline ssize_t post(fid_ep* fid, Buffers buffers, fi_addr_t peer,
                                           Order order) noexcept {
  Endpoint& endpoint = Endpoint::from(fid);
  return endpoint.with_engine(kKind, [&](Engine& engine) {
    if (kForm == Form::given &&
        ((order.flags & ~flags_allowed_for(kKind)) != 0 || (order.flags & kProbes) == FI_DISCARD)) {
      return refuse(FI_EBADFLAGS, "the call has a flag that the provider does not offer for it");
    }
    if (buffers.size() > kMostBuffers) {
      return refuse(FI_EINVAL, "the call has more buffers than iov_limit");
    }
    if ((order.flags & FI_DISCARD) != 0) {
      buffers = {};
    }
    const Endpoint::Side& side = receives(kKind) ? endpoint.receiving() : endpoint.transmitting();
    order.flags |= kKind | (kForm == Form::inject ? FI_INJECT : side.forced_flags) |
                   (kForm == Form::defaults ? side.default_flags & flags_allowed_for(kKind) : 0);
    order.size = buffers.size() == 1 ? buffers[0].iov_len : total_size(buffers);
    return hand_over<kKind>(engine, order, buffers, peer);
  });
}

template <std::uint64_t kKind, Form kForm = Form::defaults>
[[gnu::always_inline]] inline ssize_t post(fid_ep* fid, const void* start, std::size_t size,
                                           fi_addr_t peer, const Order& order) noexcept {
  const iovec buffer{const_cast<void*>(start), size};
  return post<kKind, kForm>(fid, {&buffer, 1}, peer, order);
}

// The parameters' types are those of the tables' members. `desc` is never needed.

constinit fi_ops_msg message_table = table_of<fi_ops_msg>([](fi_ops_msg& ops) {
  ops.recv = [](auto ep, auto start, auto size, auto /*desc*/, auto from, auto context) {
    return post<kPlainReceive>(ep, start, size, from, {.context = context});
  };
  ops.recvv = [](auto ep, auto list, auto /*desc*/, auto count, auto from, auto context) {
    return post<kPlainReceive>(ep, {list, count}, from, {.context = context});
  };
  ops.recvmsg = [](auto ep, const fi_msg* call, auto flags) {
    return post<kPlainReceive, Form::given>(ep, {call->msg_iov, call->iov_count}, call->addr,
                                            {.flags = flags, .context = call->context});
  };
  ops.send = [](auto ep, auto start, auto size, auto /*desc*/, auto to, auto context) {
    return post<kPlainSend>(ep, start, size, to, {.context = context});
  };
  ops.sendv = [](auto ep, auto list, auto /*desc*/, auto count, auto to, auto context) {
    return post<kPlainSend>(ep, {list, count}, to, {.context = context});
  };
  ops.sendmsg = [](auto ep, const fi_msg* call, auto flags) {
    return post<kPlainSend, Form::given>(
        ep, {call->msg_iov, call->iov_count}, call->addr,
        {.flags = flags, .context = call->context, .data = call->data});
  };
  ops.senddata = [](auto ep, auto start, auto size, auto /*desc*/, auto data, auto to,
                    auto context) {
    return post<kPlainSend>(ep, start, size, to,
                            {.flags = FI_REMOTE_CQ_DATA, .context = context, .data = data});
  };
  ops.inject = [](auto ep, auto start, auto size, auto to) {
    return post<kPlainSend, Form::inject>(ep, start, size, to, {});
  };
  ops.injectdata = [](auto ep, auto start, auto size, auto data, auto to) {
    return post<kPlainSend, Form::inject>(ep, start, size, to,
                                          {.flags = FI_REMOTE_CQ_DATA, .data = data});
  };
});

constinit fi_ops_tagged tagged_table = table_of<fi_ops_tagged>([](fi_ops_tagged& ops) {
  ops.recv = [](auto ep, auto start, auto size, auto /*desc*/, auto from, auto tag, auto ignore,
                auto context) {
    return post<kTaggedReceive>(ep, start, size, from,
                                {.context = context, .name = tag, .ignore = ignore});
  };
  ops.recvv = [](auto ep, auto list, auto /*desc*/, auto count, auto from, auto tag, auto ignore,
                 auto context) {
    return post<kTaggedReceive>(ep, {list, count}, from,
                                {.context = context, .name = tag, .ignore = ignore});
  };
  ops.recvmsg = [](auto ep, const fi_msg_tagged* call, auto flags) {
    return post<kTaggedReceive, Form::given>(
        ep, {call->msg_iov, call->iov_count}, call->addr,
        {.flags = flags, .context = call->context, .name = call->tag, .ignore = call->ignore});
  };
  ops.send = [](auto ep, auto start, auto size, auto /*desc*/, auto to, auto tag, auto context) {
    return post<kTaggedSend>(ep, start, size, to, {.context = context, .name = tag});
  };
  ops.sendv = [](auto ep, auto list, auto /*desc*/, auto count, auto to, auto tag, auto context) {
    return post<kTaggedSend>(ep, {list, count}, to, {.context = context, .name = tag});
  };
  ops.sendmsg = [](auto ep, const fi_msg_tagged* call, auto flags) {
    return post<kTaggedSend, Form::given>(
        ep, {call->msg_iov, call->iov_count}, call->addr,
        {.flags = flags, .context = call->context, .name = call->tag, .data = call->data});
  };
  ops.senddata = [](auto ep, auto start, auto size, auto /*desc*/, auto data, auto to, auto tag,
                    auto context) {
    return post<kTaggedSend>(
        ep, start, size, to,
        {.flags = FI_REMOTE_CQ_DATA, .context = context, .name = tag, .data = data});
  };
  ops.inject = [](auto ep, auto start, auto size, auto to, auto tag) {
    return post<kTaggedSend, Form::inject>(ep, start, size, to, {.name = tag});
  };
  ops.injectdata = [](auto ep, auto start, auto size, auto data, auto to, auto tag) {
    return post<kTaggedSend, Form::inject>(ep, start, size, to,
                                           {.flags = FI_REMOTE_CQ_DATA, .name = tag, .data = data});
  };
});

template <std::uint64_t kKind>
ssize_t post_rma(fid_ep* endpoint, const fi_msg_rma* call, std::uint64_t flags) noexcept {
  const Buffers buffers(call->msg_iov, call->iov_count);
  if (call->rma_iov_count != 1 || call->rma_iov->len != total_size(buffers)) {
    return guarded([] {
      return refuse(FI_EINVAL, "the call needs one remote range, as long as its buffers");
    });
  }
  return post<kKind, Form::given>(endpoint, buffers, call->addr,
                                  {.flags = flags,
                                   .context = call->context,
                                   .name = call->rma_iov->key,
                                   .place = call->rma_iov->addr,
                                   .data = call->data});
}

template <std::uint64_t kKind>
constexpr auto kPostOneBuffer = [](auto ep, auto start, auto size, auto /*desc*/, auto peer,
                                   auto place, auto key, auto context) {
  return post<kKind>(ep, start, size, peer, {.context = context, .name = key, .place = place});
};

template <std::uint64_t kKind>
constexpr auto kPostBuffers = [](auto ep, auto list, auto /*desc*/, auto count, auto peer,
                                 auto place, auto key, auto context) {
  return post<kKind>(ep, {list, count}, peer, {.context = context, .name = key, .place = place});
};

constinit fi_ops_rma rma_table = table_of<fi_ops_rma>([](fi_ops_rma& ops) {
  ops.read = kPostOneBuffer<kRead>;
  ops.readv = kPostBuffers<kRead>;
  ops.readmsg = post_rma<kRead>;
  ops.write = kPostOneBuffer<kWrite>;
  ops.writev = kPostBuffers<kWrite>;
  ops.writemsg = post_rma<kWrite>;
  ops.writedata = [](auto ep, auto start, auto size, auto /*desc*/, auto data, auto to, auto place,
                     auto key, auto context) {
    return post<kWrite>(ep, start, size, to,
                        {.flags = FI_REMOTE_CQ_DATA,
                         .context = context,
                         .name = key,
                         .place = place,
                         .data = data});
  };
  ops.inject = [](auto ep, auto start, auto size, auto to, auto place, auto key) {
    return post<kWrite, Form::inject>(ep, start, size, to, {.name = key, .place = place});
  };
  ops.injectdata = [](auto ep, auto start, auto size, auto data, auto to, auto place, auto key) {
    return post<kWrite, Form::inject>(
        ep, start, size, to,
        {.flags = FI_REMOTE_CQ_DATA, .name = key, .place = place, .data = data});
  };
});

constinit fi_ops_atomic atomic_table = table_of<fi_ops_atomic>([](fi_ops_atomic& ops) {
  leave_out(ops.write, ops.writev, ops.writemsg, ops.inject, ops.readwrite, ops.readwritev,
            ops.readwritemsg, ops.compwrite, ops.compwritev, ops.compwritemsg, ops.writevalid,
            ops.readwritevalid, ops.compwritevalid);
});

constinit fi_ops_collective collective_table =
    table_of<fi_ops_collective>([](fi_ops_collective& ops) {
      leave_out(ops.barrier, ops.broadcast, ops.alltoall, ops.allreduce, ops.allgather,
                ops.reduce_scatter, ops.reduce, ops.scatter, ops.gather, ops.msg);
    });

}  // namespace

void add_transfer_tables(fid_ep& endpoint) noexcept {
  endpoint.msg = &message_table;
  endpoint.tagged = &tagged_table;
  endpoint.rma = &rma_table;
  endpoint.atomic = &atomic_table;
  endpoint.collective = &collective_table;
}

}  // namespace porpoise::provider
