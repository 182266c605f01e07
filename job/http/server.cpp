// The only file that includes Boost.Beast, which compiles slowly.

#include "job/http/server.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <thread>
#include <vector>

#include "engine/pipeline/log_limiter.h"
#include "engine/support/text.h"
#include "freshet/error.h"
#include "job/http/access.h"

namespace freshet::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

constexpr std::size_t kReadBytes = 16 << 10;
constexpr std::uint32_t kMaxHeaderBytes = 16 << 10;
constexpr std::chrono::seconds kLinger{2};
constexpr std::chrono::milliseconds kAcceptPause{100};
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

std::string describe(const tcp::endpoint& endpoint) {
  const std::string ip = endpoint.address().to_string();
  return fmt::format("{}:{}", endpoint.address().is_v6() ? "[" + ip + "]" : ip, endpoint.port());
}

void write_head(const Response& response, bool keep_alive, std::string& out) {
  const auto code = static_cast<unsigned>(response.status);
  out.clear();
  fmt::format_to(std::back_inserter(out),
                 "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n"
                 "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
                 code, std::string_view(obsolete_reason(beast::http::int_to_status(code))),
                 response.content_type, response.body.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) {
    fmt::format_to(std::back_inserter(out), "{}: {}\r\n", name, value);
  }
  out += "\r\n";
}

// Reads a request, answers it, and begins again. It lives as long as an operation is pending.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, Handler& handler, const HttpOptions& options,
             std::atomic<std::size_t>& count)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        handler_(handler),
        options_(options),
        count_(count) {
    ++count_;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { --count_; }

  void start() {
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    begin_request();
    watch_deadline();
  }

 private:
  // Calls `step` if the operation succeeds. Otherwise the connection ends.
  auto then(void (Connection::*step)()) {
    return [self = shared_from_this(), step](error_code error, std::size_t /*bytes*/) {
      if (!error) (*self.*step)();
    };
  }

  // Requests only move the deadline, which is cheaper than setting a timer for each.
  void watch_deadline() {
    timer_.expires_at(deadline_);
    timer_.async_wait([weak = weak_from_this()](error_code error) {
      const std::shared_ptr<Connection> self = weak.lock();
      if (!self || error) return;
      if (Clock::now() < self->deadline_) return self->watch_deadline();
      self->socket_.close(error);
    });
  }

  void begin_request() {
    deadline_ = Clock::now() + options_.idle_timeout;
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(options_.max_body_bytes);
    parse();
  }

  void read() {
    // Only a chunk's header or trailer that never ends can leave this much unparsed.
    if (input_.size() > kMaxHeaderBytes) return refuse(beast::http::error::header_limit);
    socket_.async_read_some(input_.prepare(kReadBytes),
                            [self = shared_from_this()](error_code error, std::size_t bytes) {
                              self->input_.commit(bytes);
                              if (!error) self->parse();
                            });
  }

  void parse() {
    while (!parser_->is_done()) {
      if (input_.size() == 0) return read();
      const bool had_header = parser_->is_header_done();
      error_code error;
      input_.consume(parser_->put(input_.data(), error));
      if (error == beast::http::error::need_more) return read();
      if (error) return refuse(error);
      if (!had_header && parser_->is_header_done() && !admit()) return;
    }
    std::string& body = parser_->get().body();
    request_.body = std::string_view(body.append(kBodyPadding, ' '));
    request_.body.remove_suffix(kBodyPadding);
    send(answer(), parser_->keep_alive());
  }

  // Takes in the header. Returns whether parsing goes straight on.
  bool admit() {
    using beast::http::field;
    const auto& message = parser_->get();
    const std::string_view target = message.target();
    request_ = {wants_only_head() ? "GET" : message.method_string(),
                target.substr(0, target.find('?')),
                message[field::host],
                message[field::authorization],
                {}};
    if (const std::optional<Response> refusal = handler_.screen(request_)) {
      send(*refusal, parser_->is_done() && parser_->keep_alive());
      return false;
    }
    if (!equal_ignoring_case(message[field::expect], "100-continue")) return true;
    asio::async_write(socket_, asio::buffer(kContinue), then(&Connection::parse));
    return false;
  }

  [[nodiscard]] bool wants_only_head() const {
    return parser_->get().method() == beast::http::verb::head;
  }

  Response answer() {
    try {
      return handler_.answer(request_);
    } catch (const std::exception& error) {
      return error_response(Status::kFailed, error.what());
    }
  }

  void refuse(error_code error) {
    const auto over_limit = [](Status status, std::string_view part, std::size_t limit) {
      return error_response(status,
                            fmt::format("the {} is over the limit of {} bytes", part, limit));
    };
    if (error == beast::http::error::body_limit) {
      send(over_limit(Status::kTooLarge, "body", options_.max_body_bytes), false);
    } else if (error == beast::http::error::header_limit) {
      send(over_limit(Status::kHeaderTooLarge, "header", kMaxHeaderBytes), false);
    } else {
      send(error_response(Status::kBadRequest, "it is not HTTP: " + error.message()), false);
    }
  }

  void send(const Response& response, bool keep_alive) {
    deadline_ = Clock::now() + options_.idle_timeout;
    write_head(response, keep_alive, output_);
    if (!wants_only_head()) output_ += response.body;
    asio::async_write(socket_, asio::buffer(output_),
                      then(keep_alive ? &Connection::begin_request : &Connection::linger));
  }

  // Closing with bytes unread would reset the connection, and the client could lose the answer.
  void linger() {
    error_code ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    deadline_ = std::min(deadline_, Clock::now() + kLinger);
    watch_deadline();
    discard_input();
  }

  void discard_input() {
    socket_.async_read_some(input_.prepare(kReadBytes), then(&Connection::discard_input));
  }

  Socket socket_;
  Timer timer_;
  Handler& handler_;
  const HttpOptions& options_;
  std::atomic<std::size_t>& count_;

  Clock::time_point deadline_;
  beast::flat_buffer input_;
  std::optional<beast::http::request_parser<beast::http::string_body>> parser_;
  Request request_;  // Views of the parser's message.
  std::string output_;
};

}  // namespace

class Server::Impl {
 public:
  Impl(const HttpOptions& options, const std::function<std::unique_ptr<Handler>()>& make_handler,
       Logger log)
      : options_(options),
        log_(log ? std::move(log) : [](LogLevel, std::string_view) {}),
        endpoint_(to_endpoint(checked_address(options))),
        workers_(options.threads),
        acceptor_(workers_.front().context.get_executor()),
        pause_(acceptor_.get_executor()) {
    for (Worker& worker : workers_) worker.handler = make_handler();
    listen();
    await_connection();
    threads_.reserve(workers_.size());
    for (Worker& worker : workers_) {
      threads_.emplace_back([this, &worker](const std::stop_token& stop) { run(worker, stop); });
    }
  }

  [[nodiscard]] std::string address() const { return describe(endpoint_); }

 private:
  struct Worker {
    std::unique_ptr<Handler> handler;
    asio::io_context context{1};
  };

  static tcp::endpoint to_endpoint(const ListenAddress& address) {
    return {asio::ip::make_address(address.ip), address.port};
  }

  // Asio cannot make a socket close-on-exec, so here and in accept() it is handed one.
  void listen() {
    try {
      const int descriptor =
          ::socket(endpoint_.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
      if (descriptor < 0) throw boost::system::system_error(last_error());
      acceptor_.assign(endpoint_.protocol(), descriptor);
      acceptor_.set_option(tcp::acceptor::reuse_address(true));
      acceptor_.bind(endpoint_);
      acceptor_.listen();
      endpoint_ = acceptor_.local_endpoint();
    } catch (const boost::system::system_error& error) {
      throw Error(fmt::format("cannot listen on {}: {}", address(), error.code().message()));
    }
  }

  static error_code last_error() { return {errno, boost::system::system_category()}; }

  void run(Worker& worker, const std::stop_token& stop) const {
    const auto work = asio::make_work_guard(worker.context);
    const std::stop_callback on_stop(stop, [&] { worker.context.stop(); });
    while (!worker.context.stopped()) {
      try {
        worker.context.run();
      } catch (const std::exception& error) {
        log_(LogLevel::kError, fmt::format("HTTP: a connection was dropped: {}", error.what()));
      }
    }
  }

  void await_connection() {
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](error_code /*error*/) { accept(); });
  }

  void accept() {
    const int descriptor =
        ::accept4(acceptor_.native_handle(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    const error_code error = last_error();
    if (descriptor >= 0) {
      asio::post(acceptor_.get_executor(), [this] { accept(); });
      hand_over(descriptor);
    } else if (error == asio::error::would_block) {
      await_connection();
    } else {  // Out of descriptors, most likely. Trying again at once would spin.
      pause_.expires_after(kAcceptPause);
      pause_.async_wait([this](error_code /*error*/) { accept(); });
      warnings_.warn([&] { return "HTTP: cannot accept a connection: " + error.message(); });
    }
  }

  void hand_over(int descriptor) {
    Worker& worker = workers_[accepted_++ % workers_.size()];
    Socket socket(worker.context.get_executor(), endpoint_.protocol(), descriptor);
    if (connections_ >= options_.max_connections) return turn_away(socket);
    asio::post(worker.context, [connection = std::make_shared<Connection>(
                                    std::move(socket), *worker.handler, options_, connections_)] {
      connection->start();
    });
  }

  // The answer fits a new socket's buffer, so this does not wait.
  void turn_away(Socket& socket) {
    const std::string cause =
        fmt::format("the limit of {} connections is reached", options_.max_connections);
    const Response response = error_response(Status::kUnavailable, cause);
    std::string text;
    write_head(response, false, text);
    error_code ignored;
    socket.send(asio::buffer(text += response.body), 0, ignored);
    socket.shutdown(tcp::socket::shutdown_send, ignored);
    warnings_.warn([&] { return "HTTP: " + cause; });
  }

  const HttpOptions options_;
  const Logger log_;
  LogLimiter warnings_{log_, 1};
  tcp::endpoint endpoint_;
  std::atomic<std::size_t> connections_ = 0;
  std::size_t accepted_ = 0;
  std::vector<Worker> workers_;
  asio::basic_socket_acceptor<tcp, Executor> acceptor_;
  Timer pause_;
  std::vector<std::jthread> threads_;  // Last, so that they are the first to go.
};

Server::Server(const HttpOptions& options,
               const std::function<std::unique_ptr<Handler>()>& make_handler, Logger log)
    : impl_(std::make_unique<Impl>(options, make_handler, std::move(log))) {}

Server::~Server() = default;

std::string Server::address() const { return impl_->address(); }

}  // namespace freshet::http
