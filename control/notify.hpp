// Telling a service manager that a daemon serves, as sd_notify(3) does.
#pragma once

namespace porpoise::control {

constexpr const char* kNotifyVariable = "NOTIFY_SOCKET";

/// Does nothing unless whoever started this process has asked for it.
void notify_ready();

}  // namespace porpoise::control
