#include "networkmgr/serve/page.hpp"

#include "control/json.hpp"
#include "networkmgr/serve/bounded_server.hpp"
#include "networkmgr/serve/metrics.hpp"
#include "page_files.h"
#include "sisci/os/failure.hpp"
#include "sisci/os/parse.hpp"

namespace porpoise::networkmgr {
namespace {

constexpr std::size_t kThreads = 4;
constexpr std::uint32_t kEventsShown = 50;
// However many are looking, the nodes are polled no more often.
constexpr std::chrono::milliseconds kPollPeriod{200};

/// Another site can point its own name at 127.0.0.1, and have a visitor's browser read us.
bool names_loopback(const std::string& host_header) {
  const std::size_t end =
      host_header.starts_with('[') ? host_header.find(']') + 1 : host_header.find(':');
  const std::string host = lower_case(host_header.substr(0, end));
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

class HttpPage final : public Page {
 public:
  explicit HttpPage(Desk& desk) : desk_(desk) {}

  ~HttpPage() override {
    if (thread_.joinable()) {
      // stop() does nothing before the thread has begun to listen.
      while (!server_.is_running() && !has_ended_) {
        std::this_thread::yield();
      }
      server_.stop();
      thread_.join();
    }
  }

  Result<> start(const std::string& address) {
    const std::string shown = address.substr(0, address.rfind(':'));
    const std::string host = host_of(address);
    int port = port_of(address);
    set_limits(names_loopback(address));
    add_routes();
    port = port == 0                          ? server_.bind_to_any_port(host)
           : server_.bind_to_port(host, port) ? port
                                              : -1;
    if (port < 0) {
      return fail(Errc::system, "the status page cannot listen at {}", address);
    }
    url_ = fmt::format("http://{}:{}/", shown, port);
    thread_ = std::thread([this] {
      server_.listen_after_bind();
      has_ended_ = true;
    });
    return {};
  }

  [[nodiscard]] std::string url() const override { return url_; }

 private:
  void set_limits(bool is_private) {
    server_.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    // Its default is SO_REUSEPORT, with which two managers would share a port.
    server_.set_socket_options([](socket_t socket) {
      const int on = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server_.set_default_headers(
        {{"Content-Security-Policy",
          "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
          "frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Cache-Control", "no-store"}});
    server_.set_pre_routing_handler([is_private](const auto& request, httplib::Response& response) {
      if (request.method != "GET" && request.method != "HEAD") {
        response.status = 405;
        response.set_content("This page is read-only.\n", "text/plain");
      } else if (is_private && request.has_header("Host") &&
                 !names_loopback(request.get_header_value("Host"))) {
        response.status = 421;
        response.set_content("Ask for this page as localhost.\n", "text/plain");
      } else {
        return httplib::Server::HandlerResponse::Unhandled;
      }
      return httplib::Server::HandlerResponse::Handled;
    });
  }

  void add_routes() {
    const auto route = [this](const char* path, const char* type,
                              std::function<std::string()> body) {
      server_.Get(path, [type, body = std::move(body)](const auto& /*request*/, auto& response) {
        response.set_content(body(), type);
      });
    };
    route("/", "text/html; charset=utf-8", [] { return kPageHtml; });
    route("/page\\.css", "text/css; charset=utf-8", [] { return kPageCss; });
    route("/page\\.js", "text/javascript; charset=utf-8", [] { return kPageJs; });
    // With a charset, cpp-httplib does not compress these at Brotli's slowest setting.
    route("/status\\.json", "application/json; charset=utf-8",
          [this] { return control::to_json_text(status()); });
    route("/events\\.json", "application/json; charset=utf-8", [this] {
      proto::EventsRequest request;
      request.set_last(kEventsShown);
      return control::to_json_text(desk_.events(request).value_or(proto::EventList()));
    });
    route("/metrics", "text/plain; version=0.0.4; charset=utf-8",
          [this] { return metrics_of(status()); });
  }

  /// Those who wait together share one poll.
  proto::ClusterStatus status() {
    const os::Deadline asked = os::Clock::now();
    const std::lock_guard lock(polling_);
    proto::StatusRequest request;
    if (last_poll_ < asked) {
      std::this_thread::sleep_until(last_poll_ + kPollPeriod);
      last_poll_ = os::Clock::now();
      request.set_fresh(true);
      request.set_count_traffic(true);
    }
    auto fresh = desk_.status(request);
    return fresh ? std::move(*fresh) : desk_.status({}).value();
  }

  Desk& desk_;
  BoundedServer server_;
  std::string url_;
  std::mutex polling_;
  os::Deadline last_poll_{};
  std::atomic<bool> has_ended_ = false;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<Page>> Page::open(const std::string& address, Desk& desk) {
  auto page = std::make_unique<HttpPage>(desk);
  TRY(page->start(address));
  return page;
}

}  // namespace porpoise::networkmgr
