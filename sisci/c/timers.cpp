// The timers of sisci_demolib.h.
#include <sisci_demolib.h>

#include <chrono>
#include <thread>

void SleepMilliseconds(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

void StartTimer(timer_start_t* start) {
  if (start != nullptr) {
    *start = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
  }
}

double StopTimer(timer_start_t start) {
  timer_start_t now = 0;
  StartTimer(&now);
  return std::chrono::duration<double, std::micro>(std::chrono::nanoseconds(now - start)).count();
}
