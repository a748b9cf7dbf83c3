#include "tests/support/program.h"

#include <lvzoo/train/store/files.h>

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

namespace lvzoo::testing {

Json Outcome::json() const {
  INFO(err);
  REQUIRE(status == 0);
  return Json::parse(out);
}

std::vector<Json> Outcome::lines() const {
  INFO(err);
  REQUIRE(status == 0);
  std::vector<Json> rows;
  for (const std::string& line : split(out, '\n')) {
    if (!line.empty()) rows.push_back(Json::parse(line));
  }
  return rows;
}

Outcome Shell::run(const std::string& line) const { return wait(start(line)); }

pid_t Shell::start(const std::string& line) const {
  std::string script = fmt::format("cd '{}' && PATH='{}':$PATH && exec >.out.$$ 2>.err.$$ </dev/null && {}",
                                   path().string(), std::filesystem::path(LVZOO_PROGRAM).parent_path().string(), line);
  std::string shell = "bash";
  std::string flag = "-c";
  const std::array<char*, 4> arguments{shell.data(), flag.data(), script.data(), nullptr};
  pid_t process = 0;
  REQUIRE(posix_spawnp(&process, shell.c_str(), nullptr, nullptr, arguments.data(), environ) == 0);
  return process;
}

Outcome Shell::wait(pid_t process) const {
  int status = 0;
  rusage usage{};
  wait4(process, &status, 0, &usage);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read(fmt::format(".out.{}", process)),
          read(fmt::format(".err.{}", process)), usage.ru_maxrss};
}

void Shell::await(const std::string& name) const {
  for (int tries = 0; tries < 30'000 && !std::filesystem::exists(path() / name); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  REQUIRE(std::filesystem::exists(path() / name));
}

std::string Shell::read(const std::string& name) const { return read_file(path() / name); }

Json known_hmm() {
  return Json::parse(R"({"model": "hmm", "vocabulary": ["0", "1"], "eos": null, "start": [0.6, 0.4],
                         "transition": [[0.7, 0.3], [0.4, 0.6]], "emission": [[0.9, 0.1], [0.2, 0.8]]})");
}

}  // namespace lvzoo::testing
