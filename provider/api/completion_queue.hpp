// A completion queue. Reading it is what moves the domain's data.
#pragma once

#include "provider/api/wait_object.hpp"

namespace porpoise::provider {

class CompletionQueue : public Object<CompletionQueue, fid_cq> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_CQ;

  CompletionQueue(Domain& domain, fi_cq_format format, void* context);

  static int open(fid_domain* domain, fi_cq_attr* attributes, fid_cq** queue,
                  void* context) noexcept;
  static int control_of(CompletionQueue& self, int command, void* argument) {
    return self.wait_object_.control(command, argument);
  }

  int try_wait();
  [[nodiscard]] Domain& domain() const noexcept { return *domain_; }
  [[nodiscard]] Completions& completions() noexcept { return completions_; }

 private:
  ssize_t read(void* buffer, std::size_t count);
  ssize_t read_from(void* buffer, std::size_t count, fi_addr_t* sources);
  ssize_t wait_and_read(void* buffer, std::size_t count, const void* condition, int timeout);
  ssize_t wait_and_read_from(void* buffer, std::size_t count, fi_addr_t* sources,
                             const void* condition, int timeout);
  ssize_t read_error(fi_cq_err_entry* entry, std::uint64_t flags);
  int signal();

  ssize_t take(void* buffer, std::size_t count, fi_addr_t* sources) noexcept;
  template <class Format>
  std::size_t take_as(void* buffer, std::size_t count, fi_addr_t* sources) noexcept;
  bool has_news() noexcept { return !completions_.empty() || is_signalled_; }

  Domain::Use domain_;
  const fi_cq_format format_;
  Completions completions_;
  WaitObject wait_object_;
  // The last call polled and gave all that there was. Open MPI asks once more before it acts.
  bool is_fresh_ = false;
  bool is_signalled_ = false;
  std::uint64_t signals_ = 0;
  std::string last_reason_;
};

}  // namespace porpoise::provider
