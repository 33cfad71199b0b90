#include "networkmgr/cli/preload.hpp"

#include "control/files.hpp"
#include "control/installation.hpp"
#include "networkmgr/cli/socket_programs.hpp"
#include "sisci/os/failure.hpp"

namespace porpoise::cli {

std::filesystem::path preload_library() { return control::lib_dir() / kPreloadFile; }

Result<Variables> preload_variables(const std::function<std::string(const char*)>& present) {
  const std::filesystem::path library = preload_library();
  if (!control::exists(library)) {
    return fail(Errc::not_found, "{} is missing; install Porpoise again", library.native());
  }
  std::string name = library;
  if (name.find(':') != std::string::npos) {
    return fail(Errc::invalid_argument, "the loader cannot preload {}, since its path has a colon",
                name);
  }
  Variables variables;
  const auto append = [&](const char* variable, const std::string& item) {
    const std::string list = present(variable);
    const bool has_it = list.find(item) != std::string::npos;
    variables[variable] = has_it ? list : list.empty() ? item : list + ":" + item;
  };
  // LD_PRELOAD has no way to quote a space, but the search path can hold one.
  if (name.find(' ') != std::string::npos) {
    append("LD_LIBRARY_PATH", library.parent_path());
    name = kPreloadFile;
  }
  append("LD_PRELOAD", name);
  return variables;
}

}  // namespace porpoise::cli
