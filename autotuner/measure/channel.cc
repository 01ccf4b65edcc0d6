#include "autotuner/measure/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "support/status.h"

namespace hone {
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

absl::Status Send(int socket, const void* data, size_t size, Patience patience) {
  return Transfer(socket, POLLOUT, size, patience, [&](size_t offset) {
    return send(socket, static_cast<const char*>(data) + offset, size - offset,
                MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

absl::Status Receive(int socket, void* data, size_t size, Patience patience) {
  return Transfer(socket, POLLIN, size, patience, [&](size_t offset) {
    return recv(socket, static_cast<char*>(data) + offset, size - offset, MSG_DONTWAIT);
  });
}

}  // namespace

absl::Status SendMessage(int socket, std::string_view message, Patience patience) {
  const uint64_t size = message.size();
  HONE_RETURN_IF_ERROR(CheckSize(size));
  HONE_RETURN_IF_ERROR(Send(socket, &size, sizeof(size), patience));
  return Send(socket, message.data(), size, patience);
}

absl::StatusOr<std::string> ReceiveMessage(int socket, Patience patience) {
  uint64_t size = 0;
  HONE_RETURN_IF_ERROR(Receive(socket, &size, sizeof(size), patience));
  HONE_RETURN_IF_ERROR(CheckSize(size));
  std::string message(size, '\0');
  HONE_RETURN_IF_ERROR(Receive(socket, message.data(), size, patience));
  return message;
}

}  // namespace hone
