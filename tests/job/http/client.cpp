#include "tests/job/http/client.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>

namespace freshet::testing {
namespace {

constexpr std::string_view kHost = "127.0.0.1:";

sockaddr_in on_loopback(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

}  // namespace

HttpClient::HttpClient(const std::string& address)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  if (!address.starts_with(kHost)) throw std::runtime_error("not on loopback: " + address);
  const timeval patience{.tv_sec = 60, .tv_usec = 0};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const sockaddr_in server = on_loopback(std::stoi(address.substr(kHost.size())));
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0) {
    close(socket_);
    throw std::runtime_error("cannot connect to " + address);
  }
}

HttpClient::~HttpClient() { close(socket_); }

void HttpClient::send(std::string_view bytes) const {
  // If it fails, the server has closed the connection, and receive() says so.
  ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

Reply HttpClient::receive(bool with_body) {
  constexpr std::string_view kBlankLine = "\r\n\r\n";
  constexpr std::string_view kLength = "Content-Length: ";
  while (received_.find(kBlankLine) == std::string::npos) {
    if (!read_more()) return {};
  }
  const std::string head = received_.substr(0, received_.find(kBlankLine) + kBlankLine.size());
  const std::size_t length =
      with_body ? std::stoul(head.substr(head.find(kLength) + kLength.size())) : 0;
  while (received_.size() < head.size() + length) {
    if (!read_more()) return {};
  }
  Reply reply{std::stoi(head.substr(head.find(' '))), head, received_.substr(head.size(), length)};
  received_.erase(0, head.size() + length);
  return reply;
}

Reply HttpClient::exchange(std::string_view bytes) {
  send(bytes);
  return receive();
}

Reply HttpClient::get(std::string_view path, std::string_view headers) {
  return exchange(fmt::format("GET {} HTTP/1.1\r\nHost: localhost\r\n{}\r\n", path, headers));
}

Reply HttpClient::predict(std::string_view body, std::string_view headers) {
  return exchange(predict_request(body, headers));
}

bool HttpClient::read_more() {
  std::array<char, 1 << 14> piece{};
  const ssize_t size = recv(socket_, piece.data(), piece.size(), 0);
  if (size < 0 && errno == EAGAIN) throw std::runtime_error("the server is silent");
  if (size > 0) received_.append(piece.data(), size);
  return size > 0;
}

ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  sockaddr_in name = on_loopback(0);
  socklen_t size = sizeof name;
  if (bind(socket_, reinterpret_cast<const sockaddr*>(&name), size) != 0 ||
      getsockname(socket_, reinterpret_cast<sockaddr*>(&name), &size) != 0) {
    throw std::runtime_error("cannot reserve a port");
  }
  address_ = fmt::format("{}{}", kHost, ntohs(name.sin_port));
}

ReservedPort::~ReservedPort() { close(socket_); }

bool ReservedPort::is_served() const {
  try {
    const HttpClient client(address_);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::string predict_request(std::string_view body, std::string_view headers) {
  return fmt::format("POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n{}\r\n{}",
                     body.size(), headers, body);
}

}  // namespace freshet::testing
