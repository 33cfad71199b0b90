// A counter of completed operations. Reading it, too, moves the domain's data.
#pragma once

#include "provider/api/wait_object.hpp"

namespace porpoise::provider {

class Counter : public Object<Counter, fid_cntr> {
 public:
  static constexpr std::size_t kClass = FI_CLASS_CNTR;

  Counter(Domain& domain, void* context);

  static int open(fid_domain* domain, fi_cntr_attr* attributes, fid_cntr** counter,
                  void* context) noexcept;
  static int control_of(Counter& self, int command, void* argument) {
    return self.wait_object_.control(command, argument);
  }

  int try_wait();
  [[nodiscard]] Domain& domain() const noexcept { return *domain_; }
  [[nodiscard]] Tally& tally() noexcept { return tally_; }

 private:
  using Field = std::uint64_t Tally::*;

  template <Field kField>
  static std::uint64_t read(fid_cntr* counter) noexcept;
  template <Field kField, bool kAdds>
  int change(std::uint64_t value);
  int wait(std::uint64_t threshold, int timeout);

  Domain::Use domain_;
  Tally tally_;
  Tally seen_;  // When the program last asked.
  WaitObject wait_object_;
};

}  // namespace porpoise::provider
