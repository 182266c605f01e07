#pragma once

#include <string>
#include <string_view>

namespace freshet::testing {

struct Reply {
  int status = 0;  // 0: the server closed the connection instead.
  std::string head;
  std::string body;
};

// A plain socket to a port of 127.0.0.1, which shares no code with the server.
class HttpClient {
 public:
  // The address is "127.0.0.1:PORT".
  explicit HttpClient(const std::string& address);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  void send(std::string_view bytes) const;
  // Throws after a minute of silence.
  Reply receive(bool with_body = true);
  Reply exchange(std::string_view bytes);

  // Each of the `headers` ends in CRLF.
  Reply get(std::string_view path, std::string_view headers = "");
  Reply predict(std::string_view body, std::string_view headers = "");

 private:
  bool read_more();

  int socket_;
  std::string received_;
};

// A port of 127.0.0.1 that the system gives to nobody else, but on which a server may listen.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] bool is_served() const;

 private:
  int socket_;
  std::string address_;
};

std::string predict_request(std::string_view body, std::string_view headers = "");

}  // namespace freshet::testing
