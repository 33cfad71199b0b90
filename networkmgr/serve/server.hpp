// The network manager's gRPC services, without a word of gRPC.
#pragma once

#include "networkmgr/serve/desk.hpp"

namespace porpoise::networkmgr {

/// Open and destroy it without the loop's lock.
class Server {
 public:
  struct Doors {
    std::filesystem::path peers_dir;
    std::string listen;  ///< For TLS. Empty for none.
    control::Identity identity;
  };

  static Result<std::unique_ptr<Server>> open(os::EventLoop& loop, const Doors& doors,
                                              Roster& roster, Desk& desk);
  Server() = default;
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  virtual ~Server() = default;
};

}  // namespace porpoise::networkmgr
