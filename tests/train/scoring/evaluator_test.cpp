#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include "tests/support/library.h"
#include "tests/support/tiny.h"

using namespace lvzoo;
using namespace lvzoo::testing;
using Catch::Matchers::WithinAbs;

TEST_CASE("eval --bracket encloses the exact nll, and closes in on it with more steps") {
  Library lvzoo;
  lvzoo.train("run", "--model sbn --layers 6 --inference exact --data bars --epochs 5");
  const auto width = [&](const std::string& steps) {
    const Json found = lvzoo.eval("run", "--bracket 128 --ais-chains 1 --ais-steps " + steps);
    const auto exact = found["nll_exact"].get<double>();
    const double slack = 3 * found["width_stderr"].get<double>();
    CHECK(found["nll_lower"].get<double>() < exact + slack);
    CHECK(found["nll_upper"].get<double>() > exact - slack);
    return found["nll_upper"].get<double>() - found["nll_lower"].get<double>();
  };
  CHECK(width("2") > 2);
  CHECK_THAT(width("200"), WithinAbs(0, 0.2));
}

TEST_CASE("--evaluator bound gives the ELBO, summed over every latent") {
  Library lvzoo;
  lvzoo.train("run", "--model sbn --layers 3 --inference nvil --data bars --epochs 2 --precision float64");
  const Tensor x = (torch::arange(25) % 5 == 0).to(torch::kDouble).unsqueeze(0);
  std::string line;
  for (const Tensor& bit : x[0].unbind()) line += bit.item<bool>() ? "1 " : "0 ";
  const Json score = lvzoo.eval("run", "--evaluator bound --data " + lvzoo.write("bar.txt", line));

  const Run run = Run::open(registry(), lvzoo / "run");
  const Batch one = Batch::bits(x);
  const Latents all = every_latent(*run.model, one);
  const Tensor log_p = run.model->log_joint(one, all);
  const Tensor log_q = total(run.guide->forward(one)->log_prob(all));
  CHECK(score["nll_kind"] == "bound");
  CHECK_THAT(score["nll"].get<double>(), WithinAbs(-(log_q.exp() * (log_p - log_q)).sum().item<double>(), 1e-9));
  CHECK(score["nll"].get<double>() > 0.01 - log_p.logsumexp(0).item<double>());
}
