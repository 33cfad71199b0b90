// One command that the agent runs, and the relaying of its streams.
#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "frames.hpp"

namespace guest_rig {

inline int checked(long result, const char* operation) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), operation);
  }
  return static_cast<int>(result);
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { reset(); }

  void reset() {
    if (fd_ >= 0) {
      close(std::exchange(fd_, -1));
    }
  }
  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }

  Descriptor reader;
  Descriptor writer;
};

// Starts `sh -c command` in a session of its own, with the signals that the agent ignores restored.
inline pid_t spawn_shell(const std::string& command, std::array<int, 3> streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (std::size_t target = 0; target < streams.size(); ++target) {
    posix_spawn_file_actions_adddup2(&actions, streams[target], static_cast<int>(target));
  }
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

  std::array<const char*, 4> words{"sh", "-c", command.c_str(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/bin/sh", &actions, &attributes,
                                const_cast<char**>(words.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "start /bin/sh");
  }
  return pid;
}

class Job {
 public:
  // Frames for the job come from `requests`, and its own go to `replies`.
  Job(const Frame& start, int requests, int replies)
      : id_(start.job), requests_(requests), replies_(replies) {
    Pipe input;
    Pipe output;
    Pipe errors;
    pid_ =
        spawn_shell(start.payload, {input.reader.get(), output.writer.get(), errors.writer.get()});
    running_ = Descriptor(checked(syscall(SYS_pidfd_open, pid_, 0), "watch the command"));
    input_ = std::move(input.writer);
    output_ = std::move(output.reader);
    errors_ = std::move(errors.reader);
    fcntl(input_.get(), F_SETFL, O_NONBLOCK);
  }

  // Like sshd, waits for the command to exit and for all that hold its output to close it.
  void run() {
    send_frame(replies_, id_, Kind::started, std::to_string(pid_));
    while (running_ || output_ || errors_) {
      relay_once();
    }
    int status = 0;
    waitpid(pid_, &status, 0);
    status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    send_frame(replies_, id_, Kind::exited, std::to_string(status));
  }

 private:
  void relay_once() {
    // Input that the command has not taken holds back the sender.
    const bool backlog = !unsent_input_.empty();
    std::array<pollfd, 4> waits{
        backlog ? pollfd{input_.get(), POLLOUT, 0} : pollfd{requests_, POLLIN, 0},
        pollfd{output_.get(), POLLIN, 0}, pollfd{errors_.get(), POLLIN, 0},
        pollfd{running_.get(), POLLIN, 0}};
    poll(waits.data(), waits.size(), -1);
    if (waits[1].revents != 0) {
      forward(output_, Kind::output);
    }
    if (waits[2].revents != 0) {
      forward(errors_, Kind::errors);
    }
    if (waits[3].revents != 0) {
      running_.reset();
    }
    if (waits[0].revents != 0) {
      backlog ? feed_input() : take_request();
    }
  }

  void forward(Descriptor& stream, Kind kind) const {
    const std::string chunk = read_chunk(stream.get());
    if (chunk.empty() || !send_frame(replies_, id_, kind, chunk)) {
      stream.reset();
    }
  }

  void take_request() {
    auto frame = receive_frame(requests_);
    if (!frame) {
      hang_up();
    } else if (frame->kind == Kind::signal) {
      kill(-pid_, static_cast<int>(std::strtol(frame->payload.c_str(), nullptr, 10)));
    } else if (frame->payload.empty()) {
      input_.reset();
    } else if (input_) {
      unsent_input_ = std::move(frame->payload);
      feed_input();
    }
  }

  void feed_input() {
    const ssize_t count = write(input_.get(), unsent_input_.data(), unsent_input_.size());
    if (count >= 0) {
      unsent_input_.erase(0, static_cast<std::size_t>(count));
    } else if (errno != EAGAIN) {
      unsent_input_.clear();
      input_.reset();
    }
  }

  // As under sshd without a terminal, the command loses its streams but gets no signal.
  void hang_up() {
    requests_ = -1;
    input_.reset();
    output_.reset();
    errors_.reset();
  }

  std::uint32_t id_;
  int requests_;
  int replies_;
  pid_t pid_ = 0;
  Descriptor running_;
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  std::string unsent_input_;
};

}  // namespace guest_rig
