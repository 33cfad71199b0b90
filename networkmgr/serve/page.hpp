// The status page and the metrics, over HTTP. Nothing here changes anything.
#pragma once

#include "networkmgr/serve/desk.hpp"

namespace porpoise::networkmgr {

/// Destroy it without the loop's lock.
class Page {
 public:
  /// `address` is HOST:PORT, where port 0 is any free one.
  static Result<std::unique_ptr<Page>> open(const std::string& address, Desk& desk);
  Page() = default;
  Page(const Page&) = delete;
  Page& operator=(const Page&) = delete;
  virtual ~Page() = default;

  [[nodiscard]] virtual std::string url() const = 0;
};

}  // namespace porpoise::networkmgr
