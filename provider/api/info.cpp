#include "provider/api/info.hpp"

#include "provider/api/object.hpp"
#include "provider/engine/operation.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::provider {
namespace {

constexpr std::uint32_t kOldestApi = FI_VERSION(1, 5);
constexpr std::string_view kDomainPrefix = "node";

constexpr std::uint64_t kMessages = FI_MSG | FI_TAGGED;
constexpr std::uint64_t kMessageWays = FI_SEND | FI_RECV;
constexpr std::uint64_t kRemoteWays = FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr std::uint64_t kRmaWays = FI_READ | FI_WRITE | kRemoteWays;
constexpr std::uint64_t kReach = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr std::uint64_t kTransmitCaps = kMessages | FI_RMA | FI_SEND | FI_READ | FI_WRITE;
constexpr std::uint64_t kReceiveCaps =
    kMessages | FI_RMA | FI_RECV | kRemoteWays | FI_DIRECTED_RECV | FI_SOURCE | FI_RMA_EVENT;
constexpr std::uint64_t kAllCaps = kTransmitCaps | kReceiveCaps | kReach;

// A read takes its bytes, and an offer brings them, after what follows may have landed.
constexpr std::uint64_t kOrdering = FI_ORDER_SAS | FI_ORDER_SAW | FI_ORDER_RAR | FI_ORDER_RAW |
                                    FI_ORDER_WAW | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW |
                                    FI_ORDER_RMA_WAW;

// Nothing of the provider's own limits these, but each endpoint takes descriptors and a thread.
constexpr std::size_t kManyObjects = 1024;
constexpr std::size_t kManyRegions = std::size_t{1} << 24;
constexpr std::size_t kLongestReason = 512;

using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;

struct Wish {
  const char* name;
  bool is_met;
};

const char* first_unmet(std::initializer_list<Wish> wishes) noexcept {
  const auto* found =
      std::find_if(wishes.begin(), wishes.end(), [](const Wish& wish) { return !wish.is_met; });
  return found != wishes.end() ? found->name : nullptr;
}

bool within(std::uint64_t bits, std::uint64_t allowed) noexcept { return (bits & ~allowed) == 0; }

const char* unmet(const fi_tx_attr& wanted) noexcept {
  return first_unmet({{"tx_attr->caps", within(wanted.caps, kAllCaps)},
                      {"tx_attr->op_flags", within(wanted.op_flags, kTransmitFlags)},
                      {"tx_attr->msg_order", within(wanted.msg_order, kOrdering)},
                      {"tx_attr->comp_order", wanted.comp_order == 0},
                      {"tx_attr->inject_size", wanted.inject_size <= kInjectSize},
                      {"tx_attr->size", wanted.size <= kQueueSize},
                      {"tx_attr->iov_limit", wanted.iov_limit <= kMostBuffers},
                      {"tx_attr->rma_iov_limit", wanted.rma_iov_limit <= 1}});
}

const char* unmet(const fi_rx_attr& wanted) noexcept {
  return first_unmet({{"rx_attr->caps", within(wanted.caps, kAllCaps)},
                      {"rx_attr->op_flags", within(wanted.op_flags, kReceiveFlags)},
                      {"rx_attr->msg_order", within(wanted.msg_order, kOrdering)},
                      {"rx_attr->comp_order", wanted.comp_order == 0},
                      {"rx_attr->size", wanted.size <= kQueueSize},
                      {"rx_attr->iov_limit", wanted.iov_limit <= kMostBuffers}});
}

const char* unmet(const fi_ep_attr& wanted) noexcept {
  const std::size_t largest =
      std::max({wanted.max_msg_size, wanted.max_order_raw_size, wanted.max_order_waw_size});
  return first_unmet({{"ep_attr->type", wanted.type == FI_EP_UNSPEC || wanted.type == FI_EP_RDM},
                      {"ep_attr->protocol", wanted.protocol == FI_PROTO_UNSPEC},
                      {"ep_attr->protocol_version", wanted.protocol_version <= kProtocolVersion},
                      {"ep_attr->max_msg_size", largest <= kLargestMessage},
                      {"ep_attr->max_order_war_size", wanted.max_order_war_size == 0},
                      {"ep_attr->tx_ctx_cnt", wanted.tx_ctx_cnt <= 1},
                      {"ep_attr->rx_ctx_cnt", wanted.rx_ctx_cnt <= 1},
                      {"ep_attr->auth_key_size", wanted.auth_key_size == 0}});
}

const char* unmet(const fi_domain_attr& wanted) noexcept {
  const std::size_t objects = std::max(
      {wanted.cq_cnt, wanted.ep_cnt, wanted.cntr_cnt, wanted.tx_ctx_cnt, wanted.rx_ctx_cnt});
  return first_unmet(
      {{"domain_attr->data_progress", wanted.data_progress != FI_PROGRESS_AUTO},
       {"domain_attr->mr_key_size", wanted.mr_key_size <= sizeof(std::uint64_t)},
       {"domain_attr->cq_data_size", wanted.cq_data_size <= sizeof(std::uint64_t)},
       {"a count in domain_attr", objects <= kManyObjects && wanted.mr_cnt <= kManyRegions},
       {"scalable endpoints", std::max(wanted.max_ep_tx_ctx, wanted.max_ep_rx_ctx) <= 1},
       {"shared contexts", wanted.max_ep_stx_ctx == 0 && wanted.max_ep_srx_ctx == 0},
       {"domain_attr->mr_iov_limit", wanted.mr_iov_limit <= 1},
       {"domain_attr->caps", within(wanted.caps, kReach)},
       {"domain_attr->auth_key_size", wanted.auth_key_size == 0}});
}

const char* unmet(const fi_fabric_attr& wanted) noexcept {
  const bool is_ours = wanted.name == nullptr || wanted.name == std::string_view(kProviderName);
  return is_ours ? nullptr : "fabric_attr->name";
}

template <class Attributes>
const char* unmet(const Attributes* wanted) noexcept {
  return wanted != nullptr ? unmet(*wanted) : nullptr;
}

template <class T>
T given_or_empty(const T* attributes) noexcept {
  return attributes != nullptr ? *attributes : T{};
}

void describe_queues(fi_info& info, const fi_info& hints) noexcept {
  fi_tx_attr& transmit = *info.tx_attr;
  transmit.caps = info.caps & kTransmitCaps;
  transmit.op_flags = given_or_empty(hints.tx_attr).op_flags;
  transmit.msg_order = kOrdering;
  transmit.inject_size = kInjectSize;
  transmit.size = kQueueSize;
  transmit.iov_limit = kMostBuffers;
  transmit.rma_iov_limit = 1;

  fi_rx_attr& receive = *info.rx_attr;
  receive.caps = info.caps & kReceiveCaps;
  receive.op_flags = given_or_empty(hints.rx_attr).op_flags;
  receive.msg_order = kOrdering;
  receive.size = kQueueSize;
  receive.iov_limit = kMostBuffers;
}

void describe_endpoint(fi_ep_attr& endpoint, const fi_ep_attr& hints) noexcept {
  constexpr std::uint64_t kSixtyFourFields = 0xaaaa'aaaa'aaaa'aaaa;
  endpoint.type = FI_EP_RDM;
  endpoint.protocol_version = kProtocolVersion;
  endpoint.max_msg_size = kLargestMessage;
  endpoint.max_order_raw_size = kLargestMessage;
  endpoint.max_order_waw_size = kLargestMessage;
  endpoint.mem_tag_format = hints.mem_tag_format != 0 ? hints.mem_tag_format : kSixtyFourFields;
  endpoint.tx_ctx_cnt = 1;
  endpoint.rx_ctx_cnt = 1;
}

void describe_domain(fi_domain_attr& domain, const fi_domain_attr& hints) noexcept {
  domain.threading = hints.threading != FI_THREAD_UNSPEC ? hints.threading : FI_THREAD_SAFE;
  domain.control_progress =
      hints.control_progress != FI_PROGRESS_UNSPEC ? hints.control_progress : FI_PROGRESS_AUTO;
  domain.data_progress = FI_PROGRESS_MANUAL;
  domain.resource_mgmt = FI_RM_ENABLED;
  domain.av_type = hints.av_type;
  domain.mr_mode = hints.mr_mode == kBasicRegistration ? kBasicRegistration : 0;
  domain.mr_key_size = sizeof(std::uint64_t);
  domain.cq_data_size = sizeof(std::uint64_t);
  domain.cq_cnt = domain.ep_cnt = domain.cntr_cnt = kManyObjects;
  domain.tx_ctx_cnt = domain.rx_ctx_cnt = kManyObjects;
  domain.max_ep_tx_ctx = domain.max_ep_rx_ctx = 1;
  domain.mr_iov_limit = 1;
  domain.caps = kReach;
  domain.max_err_data = kLongestReason;
  domain.mr_cnt = kManyRegions;
}

/// For fi_freeinfo() to free.
template <class T>
T* duplicate(const T* bytes, std::size_t size) {
  void* const copy = std::malloc(size);
  if (copy == nullptr) {
    throw std::bad_alloc();
  }
  return static_cast<T*>(std::memcpy(copy, bytes, size));
}

char* duplicate(const std::string& text) { return duplicate(text.c_str(), text.size() + 1); }

Info make_info(const fi_info& hints, const std::string& domain) {
  Info info(fi_allocinfo(), fi_freeinfo);
  if (!info) {
    throw std::bad_alloc();
  }
  info->caps = granted(hints.caps);
  describe_queues(*info, hints);
  describe_endpoint(*info->ep_attr, given_or_empty(hints.ep_attr));
  describe_domain(*info->domain_attr, given_or_empty(hints.domain_attr));
  info->domain_attr->name = duplicate(domain);
  info->fabric_attr->name = duplicate(kProviderName);
  if (hints.dest_addr != nullptr) {
    info->dest_addr = duplicate(hints.dest_addr, sizeof(Address));
    info->dest_addrlen = sizeof(Address);
  }
  return info;
}

int decline(const std::string& reason) noexcept {
  inform(reason);
  return -FI_ENODATA;
}

}  // namespace

std::uint64_t granted(std::uint64_t capabilities) noexcept {
  if (capabilities == 0) {
    return kAllCaps & ~(FI_DIRECTED_RECV | FI_SOURCE);  // They would change what programs see.
  }
  if ((capabilities & (kMessages | FI_RMA)) == 0) {
    capabilities |= kMessages | FI_RMA;
  }
  if ((capabilities & kMessages) != 0 && (capabilities & kMessageWays) == 0) {
    capabilities |= kMessageWays;
  }
  if ((capabilities & FI_RMA) != 0 && (capabilities & kRmaWays) == 0) {
    capabilities |= kRmaWays;
  }
  return capabilities | kReach;
}

const char* unmet_wish(const fi_info& wanted) noexcept {
  const char* const own = first_unmet(
      {{"caps", within(wanted.caps, kAllCaps)},
       {"addr_format", wanted.addr_format == FI_FORMAT_UNSPEC},
       {"src_addr", wanted.src_addr == nullptr},
       {"dest_addrlen", wanted.dest_addr == nullptr || wanted.dest_addrlen >= sizeof(Address)}});
  for (const char* wish : {own, unmet(wanted.ep_attr), unmet(wanted.tx_attr), unmet(wanted.rx_attr),
                           unmet(wanted.domain_attr), unmet(wanted.fabric_attr)}) {
    if (wish != nullptr) {
      return wish;
    }
  }
  return nullptr;
}

Result<Session> open_session(const fi_domain_attr* domain) {
  if (domain == nullptr || domain->name == nullptr) {
    return Session::open();
  }
  const std::string_view name = domain->name;
  if (!name.starts_with(kDomainPrefix)) {
    return fail(Errc::invalid_argument, "a domain's name is that of a node, such as node4");
  }
  return Session::open({.node = TRY(parse_node_id(name.substr(kDomainPrefix.size())))});
}

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** info) noexcept {
  return guarded([&] {
    const fi_info wanted = given_or_empty(hints);
    if (version < kOldestApi) {
      return decline("the provider needs version 1.5 of the interface, or a later one");
    }
    if (node != nullptr || service != nullptr) {
      return decline("endpoints have no host or service name; pass what fi_getname() gives");
    }
    if (const char* wish = unmet_wish(wanted)) {
      return decline(fmt::format("the provider cannot give what is asked for in {}", wish));
    }
    if ((flags & FI_PROV_ATTR_ONLY) != 0) {
      *info = make_info(wanted, "").release();
      return 0;
    }
    const Result<Session> session = open_session(wanted.domain_attr);
    if (!session) {
      return refuse(FI_ENODATA, session.error().message());
    }
    *info =
        make_info(wanted, fmt::format("{}{}", kDomainPrefix, number(session->node()))).release();
    return 0;
  });
}

}  // namespace porpoise::provider
