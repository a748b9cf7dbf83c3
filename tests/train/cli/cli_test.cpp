// The program itself: flags, streams and exit statuses.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
namespace fs = std::filesystem;

TEST_CASE("bad usage and bad input get status 2 and a cause, and nothing is written") {
  const auto [flags, message] = GENERATE(table<std::string, std::string>({
      {"--model sbm --inference rws --data bars", "did you mean 'sbn'"},
      {"--model sbn --inference vimko --data bars", "did you mean 'vimco'"},
      {"--model sbn --inference vimco:sampels=3 --data bars", "did you mean 'samples'"},
      {"--model sbn --inference rws --data bars --epocs 3", "did you mean '--epochs'"},
      {"--config bad.toml", "bad.toml:2: unknown option 'infrence'; did you mean 'inference'"},
      {"--model sbn --inference gumbel:temperature=0 --data bars", "--temperature must be"},
      {"--model sbn --inference rws --states 3 --data bars", "--states does not apply"},
      {"--model sbn --inference reparam --data absent.csv", "These can: exact"},
      {"--model sbn --inference rws --data ragged.csv", "ragged.csv:3:"},
      {"--model sbn --inference rws --data bars --valid digits", "digits"},
      {"--model hmm --inference em --data sentences --states 1000000", "GB of memory"},
      {"--model pcfg --inference em --data sentences --valid long.txt", "long.txt:2: a sentence of 5000 words"},
  }));
  CAPTURE(flags);
  const Shell shell;
  shell.write("bad.toml", "model = 'sbn'\ninfrence = 'rws'\n");
  shell.write("ragged.csv", "0,1,1\n1,0,0\n1,0\n");
  const Outcome outcome = shell.run(
      "(echo a; yes a | head -5000 | tr '\\n' ' ') > long.txt; ulimit -v 4000000; lvzoo train --out run " + flags);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, ContainsSubstring(message));
  CHECK(outcome.out.empty());
  CHECK_FALSE(fs::exists(shell / "run"));
}

TEST_CASE("every command's help has an example") {
  const Shell shell;
  for (const std::string command :
       {"list", "train", "resume", "compare", "eval", "infer", "sample", "audit", "export", "import", "bench"}) {
    const Outcome outcome = shell.run("lvzoo " + command + " --help");
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out.substr(outcome.out.find("Example:")), ContainsSubstring("lvzoo " + command));
  }
}

TEST_CASE("flags override a configuration file, and the commands feed each other") {
  const Shell shell;
  shell.write("récipe 1.toml",
              "\xEF\xBB\xBFmodel = \"sbn\"\r\nlayers = [3, 2]\r\ninference = \"rws:samples=3\"\r\nepochs = "
              "9\r\nautoregressive = true\r\nbatch_size = 500\r\n");
  const Json result =
      shell.run("lvzoo train --config 'récipe 1.toml' --epochs 1 --data bars --out 'ran ü' --json").json();
  CHECK(result["epochs"] == 1);
  CHECK(result["inference"] == "rws:samples=3");
  CHECK(result["true_nll"].get<double>() < result["test"]["nll"].get<double>());
  const auto answers =
      shell.run("mv 'ran ü' moved && lvzoo sample moved --count 4 | lvzoo infer moved --data -").lines();
  REQUIRE(answers.size() == 4);
  CHECK(answers[3]["line"] == 4);
  CHECK(answers[3]["latent"][1].size() == 2);
  CHECK(shell.run("lvzoo sample moved --out a.png").status == 0);
  CHECK(shell.read("a.png").substr(1, 3) == "PNG");
  CHECK(shell.run("lvzoo sample moved --out a.png").status == 2);
}

TEST_CASE("users' words stay words in reports, samples and answers") {
  Library lvzoo;
  const std::string line = R"(</script> """ =1+1 \input <b>x</b> {{y}} null)";
  const std::string model =
      GENERATE("hmm --states 2 --inference em", "pcfg --nonterminals 1 --preterminals 2 --inference em",
               "gaussian-bow --latent 2 --inference iwae");
  lvzoo.train("run", "--epochs 3 --model " + model + " --data " + lvzoo.write("a.txt", line + "\n" + line + "\n"));
  CHECK_THAT(lvzoo.read("run/report.html"),
             !ContainsSubstring("</script>") && !ContainsSubstring("<b>x") && ContainsSubstring("&lt;"));
  CHECK(lvzoo.infer("run", line)[0]["words"] == Json(split(line, ' ')));
}

TEST_CASE("a continuous latent reconstructs and interpolates") {
  Library lvzoo;
  const std::string data = lvzoo.write("a.txt", "a a a\nb b\n");
  lvzoo.train("run",
              "--model crnnlm --latent 3 --embedding 8 --hidden 8 --inference reparam --dropout 0 --lr 0.02 --epochs "
              "150 --autoencoder-epochs 150 --eval-samples 2 --data " +
                  data);
  CHECK(lvzoo.sample("run", "--greedy --reconstruct " + data)["samples"] == Json({"a a a", "b b"}));
  const Json path = lvzoo.sample("run", "--greedy --count 5 --interpolate " + data)["samples"];
  CHECK(path.front() == "a a a");
  CHECK(path.back() == "b b");
  CHECK(lvzoo.infer("run", "b b\n")[0]["scale"].size() == 3);
}

TEST_CASE("memory is flat in the number of samples, and one long line does not pad the rest") {
  const Shell shell;
  const auto peak = [&](const std::string& command) {
    const Outcome outcome = shell.run("exec " + command);
    REQUIRE(outcome.status == 0);
    return static_cast<double>(outcome.peak_kilobytes);
  };
  peak("lvzoo train --model sbn --layers 50 --inference rws --data digits --epochs 0 --eval-samples 1 --out run");
  CHECK(peak("lvzoo eval run --data digits --eval-samples 5000") <
        1.15 * peak("lvzoo eval run --data digits --eval-samples 100"));

  shell.run("yes 'a b c' | head -2000 > short.txt; (cat short.txt; yes a | head -100000 | tr '\\n' ' ') > long.txt");
  const std::string train =
      "lvzoo train --model hmm --states 4 --inference em --epochs 1 --holdout 0 --force --out text --data ";
  CHECK(peak(train + "long.txt") < 1.5 * peak(train + "short.txt"));
}

TEST_CASE("--device cuda is a clear error without a GPU") {
  if (torch::cuda::is_available()) SKIP("there is a GPU");
  Library lvzoo;
  CHECK_THROWS_WITH(lvzoo.train("run", "--model sbn --inference rws --data bars --device cuda"),
                    ContainsSubstring("no such GPU"));
}
