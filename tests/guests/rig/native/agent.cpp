// Usage: agent PORT_DEVICE
//
// Runs commands in a guest: for the host, whose jobs share a virtio serial port, and for the ssh
// stand-in of the other guests, which make a TCP connection for each.

#include <cstdio>
#include <exception>
#include <map>
#include <thread>

#include "job.hpp"

namespace guest_rig {
namespace {

void run_job(const Frame& start, int requests, int replies) {
  try {
    Job(start, requests, replies).run();
  } catch (const std::system_error& error) {
    send_frame(replies, start.job, Kind::errors, std::string("agent: ") + error.what() + "\n");
    send_frame(replies, start.job, Kind::exited, "255");
  }
}

void serve_connection(Descriptor connection) {
  tune_connection(connection.get());
  if (const auto start = receive_frame(connection.get())) {
    run_job(*start, connection.get(), connection.get());
  }
  // To close with input unread would reset the connection, and could lose the last frames.
  while (!read_chunk(connection.get()).empty()) {
  }
}

int listen_for_guests() {
  const int listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(kAgentPort);
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
  checked(listen(listener, SOMAXCONN), "listen");
  return listener;
}

void serve_guests(int listener) {
  for (;;) {
    if (Descriptor connection{accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)}) {
      std::thread(serve_connection, std::move(connection)).detach();
    }
  }
}

bool has_no_reader(const Descriptor& pipe) {
  pollfd broken{pipe.get(), 0, 0};
  return poll(&broken, 1, 0) > 0;
}

void serve_host(int port) {
  std::map<std::uint32_t, Descriptor> jobs;  // A pipe to each job's thread.
  send_frame(port, 0, Kind::ready);
  while (const auto frame = receive_frame(port)) {
    if (frame->kind == Kind::start) {
      std::erase_if(jobs, [](const auto& job) { return has_no_reader(job.second); });
      Pipe pipe;
      jobs[frame->job] = std::move(pipe.writer);
      std::thread([start = *frame, requests = std::move(pipe.reader), port] {
        run_job(start, requests.get(), port);
      }).detach();
    } else if (const auto job = jobs.find(frame->job); job != jobs.end()) {
      send_frame(job->second.get(), frame->job, frame->kind, frame->payload);
    }
  }
}

}  // namespace
}  // namespace guest_rig

int main(int count, char** arguments) {
  using namespace guest_rig;
  if (count != 2) {
    std::fputs("usage: agent PORT_DEVICE\n", stderr);
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  try {
    std::thread(serve_guests, listen_for_guests()).detach();
    serve_host(checked(open(arguments[1], O_RDWR | O_CLOEXEC), "open the host's port"));
    std::fputs("agent: the host has gone\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "agent: %s\n", error.what());
  }
  return 1;
}
