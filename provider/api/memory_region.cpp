#include "provider/api/memory_region.hpp"

#include "sisci/os/failure.hpp"
#include "sisci/os/random.hpp"

namespace porpoise::provider {

namespace {

int register_as(fid* domain, const fi_mr_attr* attributes, std::uint64_t flags,
                fid_mr** region) noexcept {
  return guarded(
      [&] { return MemoryRegion::open(Domain::from(domain), *attributes, flags, region); });
}

constexpr auto kRegisterBuffers = [](auto domain, auto buffers, auto count, auto access,
                                     auto offset, auto key, auto flags, auto region, auto context) {
  fi_mr_attr attributes{};
  attributes.mr_iov = buffers;
  attributes.iov_count = count;
  attributes.access = access;
  attributes.offset = offset;
  attributes.requested_key = key;
  attributes.context = context;
  return register_as(domain, &attributes, flags, region);
};

}  // namespace

fi_ops_mr& MemoryRegion::registration_table() noexcept {
  static constinit fi_ops_mr table = table_of<fi_ops_mr>([](fi_ops_mr& ops) {
    ops.regattr = register_as;
    ops.regv = kRegisterBuffers;
    ops.reg = [](auto domain, const void* start, std::size_t size, auto... rest) {
      const iovec buffer{const_cast<void*>(start), size};
      return kRegisterBuffers(domain, &buffer, std::size_t{1}, rest...);
    };
  });
  return table;
}

int MemoryRegion::open(Domain& domain, const fi_mr_attr& attributes, std::uint64_t flags,
                       fid_mr** region) {
  if ((flags & ~FI_RMA_EVENT) != 0) {
    return refuse(FI_EBADFLAGS, "registering memory takes no flag but FI_RMA_EVENT");
  }
  if (attributes.iov_count != 1 || attributes.offset != 0 || attributes.auth_key_size != 0) {
    return refuse(FI_EINVAL, "a region is one buffer, with no offset and no authorization key");
  }
  const iovec& buffer = *attributes.mr_iov;
  const auto address = reinterpret_cast<std::uintptr_t>(buffer.iov_base);
  const Region range{.memory = {static_cast<std::byte*>(buffer.iov_base), buffer.iov_len},
                     .first_address = domain.uses_virtual_addresses() ? address : 0,
                     .access = attributes.access & (FI_REMOTE_READ | FI_REMOTE_WRITE)};
  auto opened = std::make_unique<MemoryRegion>(domain, attributes.context);
  opened->key = domain.chooses_keys() ? os::random_number() >> 1 : attributes.requested_key;
  if (range.access != 0) {
    const Progress::Lock lock(domain.progress());
    opened->region_ = domain.regions().insert(opened->key, range);
    if (opened->region_ == nullptr) {
      return refuse(FI_ENOKEY, fmt::format("another region has the key {}", opened->key));
    }
  }
  *region = opened.release();
  return 0;
}

MemoryRegion::~MemoryRegion() {
  if (region_ != nullptr) {
    const Progress::Lock lock(domain_->progress());
    domain_->regions().erase(key);
  }
}

int MemoryRegion::bind_to(MemoryRegion& self, struct fid* other, std::uint64_t flags) {
  Counter* const counter = Counter::if_ours(other);
  if (counter == nullptr || &counter->domain() != &*self.domain_ || flags != FI_REMOTE_WRITE ||
      self.region_ == nullptr || self.writes_) {
    return refuse(FI_EINVAL, "a region takes one counter of its domain, for FI_REMOTE_WRITE");
  }
  const Progress::Lock lock(self.domain_->progress());
  self.writes_.emplace(*counter);
  self.region_->writes = &counter->tally();
  return 0;
}

int MemoryRegion::control_of(MemoryRegion& /*self*/, int command, void* /*argument*/) {
  return command == FI_ENABLE ? 0 : -FI_ENOSYS;  // A region is enabled from the start.
}

}  // namespace porpoise::provider
