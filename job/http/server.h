#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "freshet/http.h"
#include "freshet/log.h"
#include "job/http/message.h"

namespace freshet::http {

// Answers the requests of one of the server's threads. An exception becomes a status of 500.
class Handler {
 public:
  Handler() = default;
  Handler(const Handler&) = delete;
  Handler& operator=(const Handler&) = delete;
  virtual ~Handler() = default;

  // Sees a request before its body is read, and may refuse it.
  virtual std::optional<Response> screen(const Request& request) = 0;
  virtual Response answer(const Request& request) = 0;
};

// HTTP/1.1 on threads of its own, within the options' limits. A connection stays on one thread.
class Server {
 public:
  // Makes a handler for each thread. Throws ConfigError for faulty options, and Error if the
  // address cannot be had.
  Server(const HttpOptions& options, const std::function<std::unique_ptr<Handler>()>& make_handler,
         Logger log);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Drops every connection and joins the threads.
  ~Server();

  [[nodiscard]] std::string address() const;

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet::http
