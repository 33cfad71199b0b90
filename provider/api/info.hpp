// What the provider advertises, and how that is narrowed to a program's hints.
#pragma once

#include <rdma/fabric.h>

#include <porpoise/session.hpp>

namespace porpoise::provider {

constexpr const char* kProviderName = "porpoise";

/// The value of FI_MR_BASIC, whose name later versions of libfabric warn of.
constexpr int kBasicRegistration = 1;

constexpr std::uint64_t kCompletionLevels =
    FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE;
constexpr std::uint64_t kTransmitFlags = FI_COMPLETION | FI_INJECT | kCompletionLevels;
constexpr std::uint64_t kReceiveFlags = FI_COMPLETION;

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** info) noexcept;

/// What in `wanted` the provider cannot give, or null.
const char* unmet_wish(const fi_info& wanted) noexcept;

/// What a request for `capabilities` is granted, with what they imply.
std::uint64_t granted(std::uint64_t capabilities) noexcept;

/// A session on the node that a domain's name, such as "node8", stands for; else on the usual one.
Result<Session> open_session(const fi_domain_attr* domain);

}  // namespace porpoise::provider
