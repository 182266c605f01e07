// The server: who gets in, its limits, and its manners as a guest in a host's process.

#include <fcntl.h>
#include <fmt/format.h>

#include <set>
#include <thread>

#include "job/http/endpoint.h"
#include "tests/job/http/serving_fixture.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using namespace std::chrono_literals;

class ThreadedEndpoint : public ServingFixture {
 protected:
  Job serve_with(HttpOptions http) { return serve(to_csv(make_clicks(300)), std::move(http)); }

  std::string error_on_opening(const HttpOptions& http) {
    return error_of([&] { Job::open(config(), {.http = http}); });
  }
};

std::set<std::string> names_in(const char* directory) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    names.insert(entry.path().filename());
  }
  return names;
}

TEST_F(ThreadedEndpoint, IsOffUnlessAskedForAndBindsLoopback) {
  EXPECT_EQ(Job::open(config()).http_address(), "");
  for (const char* listen : {"0", "localhost:0", "127.0.0.1:0"}) {
    EXPECT_THAT(Job::open(config(), {.http = {listen}}).http_address(), StartsWith("127.0.0.1:"));
  }
}

TEST_F(ThreadedEndpoint, RefusesFaultyOptionsBeforeItTouchesAnything) {
  for (const char* listen : {"0.0.0.0:0", "[::]:0"}) {
    EXPECT_THAT(error_on_opening({listen}), HasSubstr("needs a bearer token"));
    EXPECT_NO_THROW(Endpoint::check({listen, "secret"}));
  }
  EXPECT_NO_THROW(Endpoint::check({"[::1]:0"}));
  for (const char* listen : {"65536", "-1", ":0", "localhost", "localhost:0x", "[::1]", "a b:0"}) {
    EXPECT_THAT(error_on_opening({listen}), HasSubstr("write PORT, or HOST:PORT")) << listen;
  }
  EXPECT_THAT(error_on_opening({"0", "two words"}), Not(HasSubstr("two words")));
  EXPECT_THAT(error_on_opening({"0", "two words"}), HasSubstr("without spaces"));
  EXPECT_THAT(error_on_opening({.listen = "0", .threads = 0}), HasSubstr("threads"));
  EXPECT_THAT(error_on_opening({.listen = "0", .idle_timeout = 0s}), HasSubstr("idle_timeout"));
  EXPECT_FALSE(std::filesystem::exists(dir_ / model_));
}

TEST_F(ThreadedEndpoint, NamesAPortThatIsTaken) {
  const Job first = serve();
  EXPECT_EQ(error_on_opening({first.http_address()}),
            "cannot listen on " + first.http_address() + ": Address already in use");
}

TEST_F(ThreadedEndpoint, ATokenGuardsEveryPath) {
  const Job job = serve_with({.token = "abcabc"});
  HttpClient client(job.http_address());
  for (const char* path : {"/", "/status", "/metrics", "/healthz", "/readyz"}) {
    EXPECT_EQ(client.get(path).status, 401) << path;
    EXPECT_EQ(client.get(path, "authorization: bearer abcabc\r\n").status, 200) << path;
  }
  for (const char* wrong :
       {"Bearer", "Bearer abc", "Bearer abcabcabcabc", "Bearer abcabd", "Basic abcabc", "abcabc"}) {
    const Reply reply =
        HttpClient(job.http_address()).predict("{}", fmt::format("Authorization: {}\r\n", wrong));
    EXPECT_EQ(reply.status, 401) << wrong;
    EXPECT_THAT(reply.head, HasSubstr("WWW-Authenticate: Bearer"));
  }
  EXPECT_EQ(client.predict("{}", "Authorization: Bearer abcabc\r\n").status, 200);
  // The refusal does not wait for the body.
  EXPECT_EQ(client.exchange("POST /predict HTTP/1.1\r\nContent-Length: 9\r\n\r\n").status, 401);
}

TEST_F(ThreadedEndpoint, WithoutATokenOnlyLoopbackNamesAreAnswered) {
  const Job job = serve();
  HttpClient client(job.http_address());
  const auto status_for = [&](std::string_view host) {
    return client.exchange(fmt::format("GET /status HTTP/1.1\r\nHost: {}\r\n\r\n", host)).status;
  };
  for (const char* host : {"localhost", "LocalHost:80", "127.0.0.1:9", "[::1]", "[::1]:9"}) {
    EXPECT_EQ(status_for(host), 200) << host;
  }
  for (const char* host : {"site.test", "localhost.site.test:80", "127.0.0.1.site.test"}) {
    EXPECT_EQ(status_for(host), 403) << host;
  }
}

TEST_F(ThreadedEndpoint, SpeaksHttp) {
  const Job job = serve();
  HttpClient client(job.http_address());
  const std::string expected = client.predict(R"({"price":2})").body;
  EXPECT_EQ(client.get("/nothing").status, 404);
  EXPECT_THAT(client.get("/predict").head, HasSubstr("Allow: POST"));
  EXPECT_EQ(client.exchange("DELETE /metrics HTTP/1.1\r\n\r\n").status, 405);

  client.send("HEAD /healthz?why HTTP/1.1\r\n\r\n" + predict_request(R"({"price":2})"));
  EXPECT_EQ(client.receive(false).status, 200);
  EXPECT_EQ(client.receive().body, expected);

  client.send(
      "POST /predict HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
  EXPECT_EQ(client.receive(false).status, 100);
  for (const char byte : std::string("4\r\n{\"pr\r\n7\r\nice\":2}\r\n0\r\n\r\n")) {
    client.send({&byte, 1});
  }
  EXPECT_EQ(client.receive().body, expected);

  EXPECT_EQ(client.exchange("GET /healthz HTTP/1.0\r\n\r\n").body, "ok\n");
  EXPECT_EQ(client.receive().status, 0);
  EXPECT_EQ(HttpClient(job.http_address()).exchange("\x16\x03\x01 hello\r\n\r\n").status, 400);
}

TEST_F(ThreadedEndpoint, LimitsBodiesAndHeaders) {
  const Job job = serve_with({.max_body_bytes = 100});
  const auto ask = [&](const std::string& bytes) {
    return HttpClient(job.http_address()).exchange(bytes);
  };
  EXPECT_EQ(ask(predict_request("{}" + std::string(98, ' '))).status, 200);
  EXPECT_EQ(ask(predict_request("{}" + std::string(99, ' '))).status, 413);
  EXPECT_THAT(ask(predict_request(std::string(1 << 20, ' '))).body,
              HasSubstr("over the limit of 100 bytes"));
  const std::string chunked = "POST /predict HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_EQ(ask(chunked + "40\r\n" + std::string(64, ' ') + "\r\n40\r\n").status, 413);
  EXPECT_EQ(ask(chunked + "1;" + std::string(40'000, 'x')).status, 431);
  EXPECT_EQ(ask(predict_request("{}", "Long: " + std::string(40'000, 'x') + "\r\n")).status, 431);
}

TEST_F(ThreadedEndpoint, LimitsConnections) {
  const Job job = serve_with({.threads = 2, .max_connections = 2});
  HttpClient first(job.http_address());
  {
    HttpClient second(job.http_address());
    EXPECT_THAT(HttpClient(job.http_address()).get("/healthz").body,
                HasSubstr("limit of 2 connections"));
    EXPECT_EQ(first.get("/healthz").status, 200);
    EXPECT_EQ(second.get("/healthz").status, 200);
  }
  EXPECT_TRUE(
      eventually([&] { return HttpClient(job.http_address()).get("/healthz").status == 200; }));
}

TEST_F(ThreadedEndpoint, DropsIdleAndUnfinishedRequests) {
  const Job job = serve_with({.idle_timeout = 50ms});
  for (const char* start :
       {"", "GET /hea", "POST /predict HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"}) {
    EXPECT_EQ(HttpClient(job.http_address()).exchange(start).status, 0);
  }
}

TEST_F(ThreadedEndpoint, IsAGoodGuest) {
  const Job job = serve();
  const std::set<std::string> descriptors = names_in("/proc/self/fd");
  const std::size_t threads = names_in("/proc/self/task").size();
  std::optional<Endpoint> endpoint(
      std::in_place, HttpOptions{.listen = "0", .threads = 3}, job.predictor(),
      [&] { return job.metrics(); }, Logger());
  // Each leaves before its answers, whose writing would raise SIGPIPE.
  for (int i = 0; i < 20; ++i) {
    HttpClient(endpoint->address()).send("GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n");
  }
  {
    HttpClient client(endpoint->address());
    ASSERT_EQ(client.get("/healthz").status, 200);
    for (const std::string& name : names_in("/proc/self/fd")) {
      const int flags = fcntl(std::stoi(name), F_GETFD);  // -1 if it has closed since.
      EXPECT_TRUE(descriptors.contains(name) || (flags & FD_CLOEXEC) != 0) << name;
    }
    endpoint.reset();
    EXPECT_EQ(client.receive().status, 0);
  }
  EXPECT_EQ(names_in("/proc/self/fd"), descriptors);
  EXPECT_TRUE(eventually([&] { return names_in("/proc/self/task").size() <= threads; }));
}

TEST_F(ThreadedEndpoint, AThrowingHostCostsOneRequest) {
  const Endpoint endpoint({"0"}, serve().predictor(),
                          []() -> Metrics { throw Error("no figures"); }, {});
  HttpClient client(endpoint.address());
  EXPECT_EQ(client.get("/metrics").status, 500);
  EXPECT_EQ(client.predict("{}").status, 200);
}

TEST_F(ThreadedEndpoint, ServesManyClientsWhileItLearns) {
  Job job = Job::open(config(), {.http = {.listen = "0", .threads = 2}});
  job.start();
  {
    std::vector<std::jthread> clients;
    for (int i = 0; i < 4; ++i) {
      clients.emplace_back([&] {
        HttpClient client(job.http_address());
        for (int round = 0; round < 25; ++round) {
          EXPECT_EQ(client.predict(R"([{"tags":["t1","t2"]},",,u1,t3,2,"])").status, 200);
          EXPECT_EQ(client.get(round % 2 == 0 ? "/metrics" : "/status").status, 200);
        }
      });
    }
    for (const Click& click : make_clicks(3000)) job.push(click.csv());
    job.checkpoint();
  }
  EXPECT_THAT(HttpClient(job.http_address()).get("/metrics").body,
              HasSubstr("freshet_predict_requests_total{outcome=\"answered\"} 100\n"));
}

}  // namespace
}  // namespace freshet::testing
