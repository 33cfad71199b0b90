#include "networkmgr/cli/socket_programs.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "sisci/local/runtime_dir.hpp"
#include "sisci/os/failure.hpp"
#include "sisci/os/text.hpp"

namespace porpoise::cli {
namespace {

namespace fs = std::filesystem;

template <class T>
T leading_number(std::string_view text, int base) {
  T value{};
  std::from_chars(text.begin(), text.end(), value, base);
  return value;
}

template <class Visit>
void for_each_entry(const fs::path& directory, Visit visit) {
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
    visit(entry->path());
  }
}

/// Such as 0100007F:1F90: the address in 32-bit words as they lie in memory, and the port.
sockets::Endpoint endpoint_in(std::string_view text) {
  const std::size_t colon = text.find(':');
  std::array<std::uint32_t, 4> words{};
  for (std::size_t index = 0; index < words.size() && 8 * index < colon; ++index) {
    words.at(index) = leading_number<std::uint32_t>(text.substr(8 * index, 8), 16);
  }
  return {colon == 8 ? sockets::Address::of(in_addr{words[0]})
                     : sockets::Address::of(std::bit_cast<in6_addr>(words)),
          leading_number<std::uint16_t>(text.substr(colon + 1), 16)};
}

/// By inode, without listeners.
std::map<std::uint64_t, sockets::Route> routes_in(const std::string& table) {
  std::map<std::uint64_t, sockets::Route> routes;
  for (const std::string& line : split(table, "\n")) {
    const std::vector<std::string> fields = split(line);
    const auto inode = fields.size() > 9 ? number_in<std::uint64_t>(fields[9]) : std::nullopt;
    if (inode.value_or(0) != 0 && fields[3] != "0A") {
      routes[*inode] = {endpoint_in(fields[1]), endpoint_in(fields[2])};
    }
  }
  return routes;
}

template <class T>
T read_at(std::ifstream& file, std::uint64_t offset) {
  T value{};
  file.seekg(static_cast<std::streamoff>(offset))
      .read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

enum class Binary : std::uint8_t { usual, is_static, go, other_width };

bool is_go_note(std::ifstream& file, const Elf64_Phdr& segment) {
  return segment.p_type == PT_NOTE &&
         read_at<std::array<char, 3>>(file, segment.p_offset + sizeof(Elf64_Nhdr)) ==
             std::array{'G', 'o', '\0'};
}

Binary kind_of(const fs::path& executable) {
  std::ifstream file(executable, std::ios::binary);
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  if (!file || header.e_ident[EI_CLASS] != ELFCLASS64) {
    return file ? Binary::other_width : Binary::usual;
  }
  bool has_loader = false;
  for (std::uint64_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = read_at<Elf64_Phdr>(file, header.e_phoff + index * header.e_phentsize);
    has_loader = has_loader || segment.p_type == PT_INTERP;
    if (is_go_note(file, segment)) {
      return Binary::go;
    }
  }
  return has_loader ? Binary::usual : Binary::is_static;
}

}  // namespace

std::vector<SocketProgram> SocketProgram::all_preloaded() {
  std::vector<SocketProgram> programs;
  for_each_entry("/proc", [&](const fs::path& entry) {
    const SocketProgram program(leading_number<pid_t>(entry.filename().native(), 10));
    if (program.pid() != 0 && program.pid() != ::getpid() && program.is_preloaded()) {
      programs.push_back(program);
    }
  });
  return programs;
}

fs::path SocketProgram::path(std::string_view name) const {
  return fmt::format("/proc/{}/{}", pid_, name);
}

std::string SocketProgram::read(std::string_view name) const {
  std::ostringstream text;
  text << std::ifstream(path(name)).rdbuf();
  return std::move(text).str();
}

uid_t SocketProgram::uid() const {
  struct stat status {};
  ::stat(path("").c_str(), &status);
  return status.st_uid;
}

std::string SocketProgram::name() const {
  std::string name = read("comm");
  name.resize(std::max<std::size_t>(name.size(), 1) - 1);
  return printable(name);
}

std::optional<std::string> SocketProgram::variable(std::string_view name) const {
  std::istringstream environment(read("environ"));
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry.starts_with(name) && entry.size() > name.size() + 1 && entry[name.size()] == '=') {
      return entry.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

Result<> SocketProgram::check_visible() const {
  if (std::ifstream(path("maps"))) {
    return {};
  }
  return errno == ENOENT
             ? fail(Errc::not_found, "there is no process {}", pid_)
             : fail(Errc::permission_denied,
                    "process {} is not yours to look at; ask as its user or as root", pid_);
}

bool SocketProgram::is_preloaded() const {
  return read("maps").find(fmt::format("/{}", kPreloadFile)) != std::string::npos;
}

bool SocketProgram::has_seccomp_filter() const {
  return read("status").find("\nSeccomp:\t0") == std::string::npos;
}

bool SocketProgram::uses_cluster(const fs::path& runtime_dir) const {
  const auto named = variable(local::kRuntimeDirVariable);
  // In a container the same directory has another name.
  const fs::path place = named.value_or(runtime_dir);
  std::error_code ignored;
  return (named || ::secure_getenv(local::kRuntimeDirVariable) == nullptr) &&
         fs::equivalent(path(place.is_absolute() ? "root" : "cwd") / place.relative_path(),
                        runtime_dir, ignored);
}

std::vector<KernelConnection> SocketProgram::connections(KernelTables& tables) const {
  std::set<std::uint64_t> inodes;
  for_each_entry(path("fd"), [&](const fs::path& entry) {
    constexpr std::string_view kPrefix = "socket:[";
    std::error_code ignored;
    if (const std::string target = fs::read_symlink(entry, ignored); target.starts_with(kPrefix)) {
      inodes.insert(leading_number<std::uint64_t>(target.substr(kPrefix.size()), 10));
    }
  });
  std::error_code gone;
  const fs::path network = fs::read_symlink(path("ns/net"), gone);
  if (!inodes.empty() && !tables.contains(network)) {
    tables[network] = routes_in(read("net/tcp") + read("net/tcp6"));
  }
  std::vector<KernelConnection> found;
  for (const std::uint64_t inode : inodes) {
    if (const auto entry = tables[network].find(inode); entry != tables[network].end()) {
      found.push_back({inode, entry->second});
    }
  }
  return found;
}

std::string SocketProgram::why_not_preloaded() const {
  if (variable("LD_PRELOAD").value_or("").find(kPreloadFile) == std::string::npos) {
    return "it has no preload; start it with `porpoise run --sockets -- PROGRAM`";
  }
  return "the loader ignored LD_PRELOAD; it does so for a setuid program, for one with file "
         "capabilities, and for a path that the program cannot read";
}

std::vector<std::string> SocketProgram::obstacles(const fs::path& runtime_dir) const {
  switch (kind_of(path("exe"))) {
    case Binary::is_static:
      return {"it is statically linked, so no preload reaches it"};
    case Binary::go:
      return {"it is a Go program, which calls the kernel without libc"};
    case Binary::other_width:
      return {"it is not a 64-bit program"};
    case Binary::usual:
      break;
  }
  if (!is_preloaded()) {
    return {why_not_preloaded()};
  }
  std::vector<std::string> found;
  if (variable(local::kRuntimeDirVariable) && !uses_cluster(runtime_dir)) {
    found.emplace_back("its PORPOISE_RUNTIME_DIR is not this cluster's directory");
  }
  bool has_io_uring = false;
  for_each_entry(path("fd"), [&](const fs::path& entry) {
    std::error_code ignored;
    has_io_uring = has_io_uring || fs::read_symlink(entry, ignored) == "anon_inode:[io_uring]";
  });
  if (has_io_uring) {
    found.emplace_back("it uses io_uring; for Node.js, set UV_USE_IO_URING=0");
  }
  return found;
}

}  // namespace porpoise::cli
