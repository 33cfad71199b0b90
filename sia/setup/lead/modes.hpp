// What each mode does with an assembled crew. Each returns the run's last line.
#pragma once

#include "sia/setup/lead/crew.hpp"

namespace porpoise::sia {

Result<std::string> install_all(Crew& crew);
Result<std::string> install_node(Crew& crew);
Result<std::string> install_frontend(Crew& crew);
Result<std::string> upgrade(Crew& crew);
Result<std::string> uninstall(Crew& crew);

}  // namespace porpoise::sia
