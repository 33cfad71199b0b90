#include "provider/api/domain.hpp"

#include "provider/api/counter.hpp"
#include "provider/api/endpoint.hpp"
#include "provider/api/info.hpp"
#include "provider/api/memory_region.hpp"

namespace porpoise::provider {
namespace {

constinit fi_ops_domain domain_table = table_of<fi_ops_domain>([](fi_ops_domain& ops) {
  ops.av_open = AddressVector::open;
  ops.cq_open = CompletionQueue::open;
  ops.cntr_open = Counter::open;
  ops.endpoint = Endpoint::open;
  leave_out(ops.scalable_ep, ops.poll_open, ops.stx_ctx, ops.srx_ctx, ops.query_atomic,
            ops.query_collective);
});

bool has_mode(const fi_domain_attr& attributes, int mode) noexcept {
  return attributes.mr_mode == kBasicRegistration || (attributes.mr_mode & mode) != 0;
}

}  // namespace

Domain::Domain(Fabric& fabric, const fi_domain_attr& attributes, Session session, WaitSet doorbells,
               void* context) noexcept
    : Object(context),
      fabric_(fabric),
      session_(std::move(session)),
      progress_(std::move(doorbells), attributes.threading != FI_THREAD_DOMAIN),
      chooses_keys_(has_mode(attributes, FI_MR_PROV_KEY)),
      uses_virtual_addresses_(has_mode(attributes, FI_MR_VIRT_ADDR)) {
  ops = &domain_table;
  mr = &MemoryRegion::registration_table();
}

int Domain::open(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) noexcept {
  return guarded([&] {
    if (info == nullptr || info->domain_attr == nullptr) {
      return refuse(FI_EINVAL, "fi_domain() needs what fi_getinfo() returned");
    }
    Result<Session> session = open_session(info->domain_attr);
    Result<WaitSet> doorbells = session.and_then(WaitSet::create);
    if (!doorbells) {
      return refuse(doorbells.error());
    }
    *domain = std::make_unique<Domain>(Fabric::from(fabric), *info->domain_attr,
                                       std::move(*session), std::move(*doorbells), context)
                  .release();
    return 0;
  });
}

}  // namespace porpoise::provider
