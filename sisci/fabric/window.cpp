#include "sisci/fabric/window.hpp"

#include "sisci/os/failure.hpp"

namespace porpoise::fabric {

Result<Window> Window::open(Connection& connection, os::Residency residency) {
  if (!connection.traits().can_map) {
    return Window(connection, {});
  }
  const os::MapRequest all{
      .size = connection.far_size(), .access = connection.far_access(), .residency = residency};
  return Window(connection, TRY(os::Region::map(connection.far_memory(), all)));
}

void Window::write(std::size_t offset, ConstBytes from, copier::Route route) const noexcept {
  if (mapped() == nullptr) {
    connection_->put(offset, from);
    return;
  }
  copier::copy(mapped() + offset, from.data(), from.size(),
               coherent_ ? route : copier::Route::around_cache);
}

void Window::read(std::size_t offset, Bytes to, copier::Route route) const noexcept {
  if (mapped() == nullptr) {
    connection_->get(offset, to);
    return;
  }
  copier::copy(to.data(), mapped() + offset, to.size(),
               coherent_ ? route : copier::Route::from_uncached);
}

}  // namespace porpoise::fabric
