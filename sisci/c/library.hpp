// The process's one session, and the descriptors that stand for it.
#pragma once

#include <porpoise/session.hpp>

#include "sisci/c/handle_table.hpp"

namespace porpoise::c {

/// The node that this process has joined.
struct Node {
  Session session;
  Permissions permissions;
  cpu_set_t cpus;  ///< For callbacks.

  [[nodiscard]] Result<AdapterNo> adapter(unsigned number) const;
  [[nodiscard]] Result<NodeId> peer(unsigned id) const;
  /// Nothing stands for every member of a multicast group.
  [[nodiscard]] Result<std::optional<NodeId>> peer_or_everyone(unsigned id, unsigned flags) const;

  /// SISCI's account of why something on another node could not be reached.
  [[nodiscard]] Failure explain(const Error& error, AdapterNo through) const;

  template <class T>
  [[nodiscard]] Result<T> explained(Result<T> result, AdapterNo through) const {
    return result ? std::move(result) : explain(result.error(), through);
  }
};

/// For queries, which take no descriptor. Some programs make them before SCIInitialize().
Result<std::shared_ptr<const Node>> node_to_ask();

struct Descriptor final : ObjectOf<Kind::descriptor, sci_desc_t> {
  explicit Descriptor(std::shared_ptr<const Node> joined) : node(std::move(joined)) {}

  Result<> wind_down() override;
  void close() override;

  const std::shared_ptr<const Node> node;
};

}  // namespace porpoise::c
