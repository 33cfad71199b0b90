#include "provider/api/address_vector.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::provider {
namespace {

Address address_at(const void* addresses, std::size_t index) noexcept {
  Address address;
  std::memcpy(&address, static_cast<const std::byte*>(addresses) + index * sizeof address,
              sizeof address);
  return address;
}

const char* describe_address(fid_av* /*vector*/, const void* address, char* buffer,
                             std::size_t* size) noexcept {
  guarded([&] {
    const std::string text = to_text(address_at(address, 0));
    copy_text(text, buffer, std::exchange(*size, text.size() + 1));
    return 0;
  });
  return buffer;
}

}  // namespace

bool copy_address(const Address& address, void* buffer, std::size_t* size) noexcept {
  const std::size_t room = std::exchange(*size, sizeof address);
  if (room != 0) {
    std::memcpy(buffer, &address, std::min(room, sizeof address));
  }
  return room >= sizeof address;
}

AddressVector::AddressVector(Domain& domain, void* context) : Object(context), domain_(domain) {
  static constinit fi_ops_av table = table_of<fi_ops_av>([](fi_ops_av& ops) {
    ops.insert = Thunk<&AddressVector::insert>::call;
    ops.remove = Thunk<&AddressVector::remove>::call;
    ops.lookup = Thunk<&AddressVector::look_up>::call;
    ops.straddr = describe_address;
    leave_out(ops.insertsvc, ops.insertsym);
  });
  ops = &table;
}

int AddressVector::open(fid_domain* domain, fi_av_attr* attributes, fid_av** vector,
                        void* context) noexcept {
  return guarded([&] {
    if (attributes == nullptr || attributes->type > FI_AV_TABLE) {
      return refuse(FI_EINVAL, "fi_av_open() needs attributes with a known type");
    }
    if (attributes->name != nullptr || attributes->rx_ctx_bits != 0 ||
        (attributes->flags & ~FI_SYMMETRIC) != 0) {
      return refuse(FI_ENOSYS, "an address vector cannot be shared, scalable or asynchronous");
    }
    if (attributes->type == FI_AV_UNSPEC) {
      attributes->type = FI_AV_TABLE;
    }
    *vector = std::make_unique<AddressVector>(Domain::from(domain), context).release();
    return 0;
  });
}

int AddressVector::insert(const void* addresses, std::size_t count, fi_addr_t* indexes,
                          std::uint64_t flags, void* context) {
  if ((flags & ~(FI_MORE | FI_SYNC_ERR)) != 0) {
    return refuse(FI_EBADFLAGS, "fi_av_insert() takes no flags but FI_MORE and FI_SYNC_ERR");
  }
  const Progress::Lock lock(domain_->progress());
  int inserted = 0;
  for (std::size_t at = 0; at < count; ++at) {
    const Address address = address_at(addresses, at);
    const bool is_sound = address.version == kProtocolVersion;
    if (!is_sound) {
      warn(fmt::format("an address is not this provider's, or is of version {} and not {}",
                       address.version, kProtocolVersion));
    }
    const fi_addr_t index = is_sound ? table_.insert(address) : FI_ADDR_NOTAVAIL;
    inserted += is_sound ? 1 : 0;
    if (indexes != nullptr) {
      indexes[at] = index;
    }
    if ((flags & FI_SYNC_ERR) != 0) {
      static_cast<int*>(context)[at] = is_sound ? 0 : FI_EINVAL;
    }
  }
  return inserted;
}

int AddressVector::remove(fi_addr_t* indexes, std::size_t count, std::uint64_t flags) {
  if (flags != 0) {
    return refuse(FI_EBADFLAGS, "fi_av_remove() takes no flags");
  }
  const Progress::Lock lock(domain_->progress());
  int outcome = 0;
  for (const fi_addr_t index : std::span(indexes, count)) {
    if (!table_.remove(index)) {
      outcome = refuse(FI_EINVAL, fmt::format("the address vector has no entry {}", index));
    }
    for (Engine* engine : domain_->progress().engines()) {
      engine->forget(index);
    }
  }
  return outcome;
}

int AddressVector::look_up(fi_addr_t index, void* address, std::size_t* size) {
  const Progress::Lock lock(domain_->progress());
  const Address* const found = table_.at(index);
  if (found == nullptr) {
    return -FI_EINVAL;
  }
  copy_address(*found, address, size);
  return 0;
}

}  // namespace porpoise::provider
