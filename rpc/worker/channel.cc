#include "rpc/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone::rpc {
namespace {

absl::Status CheckSize(uint64_t bytes) {
  if (bytes <= kMaxMessageBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("a message of ", bytes, " bytes is past the limit of ", kMaxMessageBytes));
}

// `move` sends or receives, without blocking, from an offset on.
absl::Status Transfer(int socket, int16_t event, size_t size, Patience patience,
                      absl::FunctionRef<ssize_t(size_t offset)> move) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = move(done);
    if (count > 0) {
      done += count;
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      return absl::AbortedError("the connection is closed");
    } else if (pollfd ready = {socket, event, 0}; poll(&ready, 1, 50) <= 0) {
      HONE_RETURN_IF_ERROR(patience());
    }
  }
  return absl::OkStatus();
}

// Room for the files that go with a message.
struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(kMaxFiles * sizeof(int))> bytes = {};
};

// The files go with the first byte.
absl::Status Send(int socket, const void* data, size_t size, Patience patience,
                  std::span<const Descriptor> files) {
  return Transfer(socket, POLLOUT, size, patience, [&](size_t offset) {
    iovec piece = {const_cast<char*>(static_cast<const char*>(data)) + offset, size - offset};
    msghdr header = {.msg_iov = &piece, .msg_iovlen = 1};
    Control control;
    if (offset == 0 && !files.empty()) {
      header.msg_control = &control;
      header.msg_controllen = CMSG_SPACE(files.size() * sizeof(int));
      cmsghdr* rights = CMSG_FIRSTHDR(&header);
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      rights->cmsg_len = CMSG_LEN(files.size() * sizeof(int));
      auto* numbers = reinterpret_cast<int*>(CMSG_DATA(rights));
      std::ranges::transform(files, numbers, &Descriptor::number);
    }
    return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

absl::Status Receive(int socket, void* data, size_t size, Patience patience,
                     std::vector<Descriptor>* files) {
  return Transfer(socket, POLLIN, size, patience, [&](size_t offset) {
    iovec piece = {static_cast<char*>(data) + offset, size - offset};
    Control control;
    msghdr header = {.msg_iov = &piece, .msg_iovlen = 1};
    if (files != nullptr) {
      header.msg_control = &control;
      header.msg_controllen = sizeof(control);
    }
    const ssize_t count = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); count > 0 && rights != nullptr) {
      const auto* numbers = reinterpret_cast<const int*>(CMSG_DATA(rights));
      for (const int number : std::span(numbers, (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int))) {
        files->emplace_back(number);
      }
    }
    return count;
  });
}

}  // namespace

absl::Status SendMessage(int socket, std::string_view message, Patience patience,
                         std::span<const Descriptor> files) {
  const uint64_t size = message.size();
  HONE_RETURN_IF_ERROR(CheckSize(size));
  if (files.size() > kMaxFiles) return BugError("a message has ", files.size(), " files");
  HONE_RETURN_IF_ERROR(Send(socket, &size, sizeof(size), patience, files));
  return Send(socket, message.data(), size, patience, {});
}

absl::StatusOr<std::string> ReceiveMessage(int socket, Patience patience,
                                           std::vector<Descriptor>* files) {
  uint64_t size = 0;
  HONE_RETURN_IF_ERROR(Receive(socket, &size, sizeof(size), patience, files));
  HONE_RETURN_IF_ERROR(CheckSize(size));
  std::string message(size, '\0');
  HONE_RETURN_IF_ERROR(Receive(socket, message.data(), size, patience, nullptr));
  return message;
}

}  // namespace hone::rpc
