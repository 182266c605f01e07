#include "tests/support/program.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>
#include <stdexcept>
#include <thread>
#include <utility>

#include "sinks/bundle/model_dir.h"

namespace freshet::testing {
double Exit::number(const std::string& field) const {
  const std::string label = "\"" + field + "\":";
  const std::size_t at = out.find(label, out.rfind('\n', out.size() - 2) + 1);
  if (at == std::string::npos) throw std::runtime_error("no " + field + " in: " + out + err);
  return std::stod(out.substr(at + label.size()));
}

Program::Program(const std::vector<std::string>& arguments) {
  std::vector<std::string> words{environment("FRESHET_PROGRAM")};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  input_ = ends[1];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  const int flags = O_WRONLY | O_CREAT;
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (streams_ / "out").c_str(), flags,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (streams_ / "err").c_str(), flags,
                                   0600);
  const int error = posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  if (error != 0) throw std::runtime_error("cannot run FRESHET_PROGRAM: " + words[0]);
}

Program::~Program() {
  if (input_ >= 0) close(input_);
  if (pid_ == 0) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Program::write_input(std::string_view text) const {
  ASSERT_EQ(write(input_, text.data(), text.size()), std::ssize(text));
}

void Program::signal(int number) const { kill(pid_, number); }

bool Program::running() const {
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT);
  return info.si_pid == 0;
}

Exit Program::wait(bool close_input) {
  if (close_input) close(std::exchange(input_, -1));
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(streams_ / "out"),
          read_file(streams_ / "err")};
}

Exit run(const std::vector<std::string>& arguments, std::string_view input) {
  Program program(arguments);
  if (!input.empty()) program.write_input(input);
  return program.wait();
}

int train_with_kills(const std::vector<std::string>& arguments, const std::string& model_dir,
                     int kills, const KillOptions& options) {
  const auto newest_save = [&] {
    const auto base = latest_checkpoint(model_dir);
    return base ? with_deltas(*base).back() : std::filesystem::path();
  };
  std::mt19937 random(options.seed);
  int landed = 0;
  for (int i = 0; i < kills; ++i) {
    auto before = newest_save();
    Program program(arguments);
    for (auto saves = random() % 4 == 0 ? 0 : 1 + random() % options.most_saves; saves > 0;
         --saves) {
      eventually([&] { return !program.running() || newest_save() != before; });
      before = newest_save();
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 8000));
    program.signal(SIGKILL);
    const Exit exit = program.wait();
    if (exit.status != -SIGKILL) {
      EXPECT_EQ(exit.status, 0) << exit.err;
      break;
    }
    ++landed;
    options.after_kill();
  }
  const Exit last = run(arguments);
  EXPECT_EQ(last.status, 0) << last.err;
  return landed;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return true;
}

std::optional<std::string> shared_file(std::string_view name) {
  const auto path = std::filesystem::path(FRESHET_SOURCE_DIR) / "../shared" / name;
  if (std::filesystem::exists(path)) return path;
  [&] {
    ASSERT_NE(environment("CI"), "true") << path << " is required in CI";
    GTEST_SKIP() << path << " is absent";
  }();
  return std::nullopt;
}

}  // namespace freshet::testing
