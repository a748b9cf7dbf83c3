"""Estimators in a plain loop, against gradients that are enumerated here."""

import copy
import itertools
import math
import pickle

import pytest
import torch
from torch.distributions import Bernoulli, Categorical, Independent, Normal, OneHotCategorical

import lvzoo

ELBO = ["enumerate", "reinforce", "nvil", "rloo", "double-cv", "rebar", "relax", "tvo:partitions=1"]
COPIES = 20_000


class Discrete:
    """One example of a small nonlinear model, repeated so that one call makes many independent estimates."""

    def __init__(self, kind):
        chance = torch.Generator().manual_seed(0)
        self.kind, self.shape = kind, (3,) if kind is Bernoulli else (2, 3)
        self.logits = torch.randn(self.shape, generator=chance, dtype=torch.float64).requires_grad_()
        self.weights = torch.randn(math.prod(self.shape), 4, generator=chance, dtype=torch.float64).requires_grad_()
        each = torch.tensor([0.0, 1.0]) if kind is Bernoulli else torch.eye(3)
        self.values = torch.stack([torch.stack(z) for z in itertools.product(each, repeat=self.shape[0])]).double()

    def log_joint(self, z):
        return -(z.flatten(-len(self.shape)) @ self.weights).tanh().sub(0.5).square().sum(-1)

    def q(self, copies):
        return self.kind(logits=self.logits.expand(copies, *self.shape))

    def exact(self, samples):
        log_q = self.kind(logits=self.logits).log_prob(self.values).sum(1)
        log_weight = self.log_joint(self.values) - log_q
        draws = torch.cartesian_prod(*[torch.arange(len(log_q))] * samples).view(-1, samples)
        return -(log_q[draws].sum(1).exp() * (log_weight[draws].logsumexp(1) - math.log(samples))).sum()


def with_gradient(loss, parameters):
    return torch.cat([loss.detach().view(1), *(each.flatten() for each in torch.autograd.grad(loss, parameters))])


def errors(estimate, exact, parameters):
    """Of the mean of 30 estimates of the loss and its gradient, in standard errors."""
    torch.manual_seed(0)
    found = torch.stack([with_gradient(estimate(), parameters) for _ in range(30)])
    assert found.std(0).max() < 0.1  # or else any mean would pass
    return (found.mean(0) - with_gradient(exact, parameters)).abs() / (found.std(0) / math.sqrt(30) + 1e-9)


@pytest.mark.parametrize(
    ("kind", "name", "samples"),
    [(kind, name, 1) for kind in (Bernoulli, OneHotCategorical) for name in ELBO]
    + [(kind, f"{name}:samples=3", 3) for kind in (Bernoulli, OneHotCategorical) for name in ("vimco", "ovis")]
    + [(Bernoulli, "arm", 1), (Bernoulli, "disarm", 1)],
)
def test_the_mean_gradient_is_the_enumerated_one(kind, name, samples):
    model, estimator = Discrete(kind), lvzoo.estimator(name)
    optimizer = torch.optim.Adam([torch.zeros(1, requires_grad=True), *estimator.parameters()], lr=0.05)
    for _ in range(10):  # so that baselines and control variates are not zero
        optimizer.zero_grad()
        estimator(model.q(64), model.log_joint).backward()
        optimizer.step()
    found = errors(
        lambda: estimator(model.q(COPIES // 10), model.log_joint), model.exact(samples), [model.logits, model.weights]
    )
    assert found.max() < 5


@pytest.mark.parametrize("kind", [Bernoulli, OneHotCategorical])
@pytest.mark.parametrize("name", ["straight-through", "gumbel", "gumbel-st", "gumbel-rao", "reinmax"])
def test_a_relaxed_gradient_is_biased_but_points_the_right_way(kind, name):
    model, estimator = Discrete(kind), lvzoo.estimator(name)
    estimate = lambda: estimator(model.q(COPIES // 10), model.log_joint)
    assert errors(estimate, model.exact(1), [model.logits])[1:].max() > 5
    gradients = (with_gradient(loss, [model.logits])[1:] for loss in (estimate(), model.exact(1)))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.5


@pytest.mark.parametrize("name", ["reparam", "reparam:stick-the-landing", "rloo", "nvil", "iwae", "dreg", "vimco"])
def test_a_gaussian_against_quadrature(name):
    mean, log_scale, slope = (
        torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in (0.3, -0.4, 1.5)
    )
    log_joint = lambda z: -(z**2) / 2 - (torch.sin(slope * z) - 0.5) ** 2
    samples = 2 if name in ("iwae", "dreg", "vimco") else 1
    noise = torch.linspace(-8, 8, 401, dtype=torch.float64)
    z, mass = mean + log_scale.exp() * noise, (-(noise**2) / 2).softmax(0)
    log_weight = log_joint(z) - Normal(mean, log_scale.exp()).log_prob(z)
    exact = -mass @ (log_weight if samples == 1 else (log_weight.logaddexp(log_weight[:, None]) - math.log(2)) @ mass)
    estimator = lvzoo.estimator(name, **({"samples": 2} if samples == 2 else {}))
    estimate = lambda: estimator(Normal(mean.expand(COPIES), log_scale.exp()), log_joint)
    assert errors(estimate, exact, [mean, log_scale, slope]).max() < 5


@pytest.mark.parametrize(("outer", "inner"), [("enumerate", "reparam"), ("rloo", "rloo"), ("rebar", "reparam")])
def test_nested_estimators_give_the_gradient_of_the_whole_elbo(outer, inner):
    logits = torch.tensor([0.5, -0.2, 0.1], requires_grad=True)
    means, offsets = (torch.tensor(values, requires_grad=True) for values in ([0.0, 1.0, -1.0], [0.3, 0.2, -0.4]))
    over_y, over_z = lvzoo.estimator(outer), lvzoo.estimator(inner)

    def given(y):
        log_joint = lambda z: -((z - (y @ offsets).flatten()) ** 2)
        return -over_z(Normal((y @ means).flatten(), 0.5), log_joint, reduction="none").view(y.shape[:2])

    each = -((means - offsets) ** 2) - 0.25 + Normal(0, 0.5).entropy()
    exact = -logits.softmax(0) @ (each - logits.log_softmax(0))
    estimate = lambda: over_y(OneHotCategorical(logits=logits.expand(2000, 3)), given)
    assert errors(estimate, exact, [logits, means, offsets]).max() < 5


def test_a_baseline_learns_through_the_users_optimizer_and_is_saved():
    torch.manual_seed(0)
    logits = torch.randn(200, 4)
    log_joint = lambda z: 10 * logits.sum(1) + z.sum(2)  # far from constant over the examples
    estimator = lvzoo.estimator("nvil")
    optimizer = torch.optim.Adam(estimator.parameters(), lr=0.01)

    def spread(some):
        leaf = logits.clone().requires_grad_()
        torch.manual_seed(1)
        return torch.autograd.grad(some(Bernoulli(logits=leaf), log_joint), leaf)[0].norm()

    before = spread(estimator)
    for _ in range(300):
        optimizer.zero_grad()
        estimator(Bernoulli(logits=logits), log_joint).backward()
        optimizer.step()
    loaded = lvzoo.estimator("nvil")
    loaded.load_state_dict(estimator.state_dict())
    twins = [loaded, copy.deepcopy(estimator), pickle.loads(pickle.dumps(estimator)), estimator]
    assert len({spread(twin).item() for twin in twins}) == 1 and loaded.steps == 302
    assert spread(estimator) < before / 4
    with pytest.raises(ValueError, match="another size"):
        estimator(Bernoulli(logits=logits[:, :3]), log_joint)


def test_without_gradients_the_loss_is_a_true_bound_and_nothing_learns():
    model = Discrete(Bernoulli)
    for name in ("gumbel", "relax", "enumerate"):
        estimator = lvzoo.estimator(name)
        with torch.no_grad():
            assert estimator(model.q(COPIES), model.log_joint).item() == pytest.approx(model.exact(1).item(), abs=0.05)
        assert estimator.steps == 0


def test_samples_have_the_shape_and_the_type_of_q():
    def log_joint(z):
        seen.append((tuple(z.shape), z.dtype))
        return z.flatten(2).sum(2)

    seen = []
    for q in (
        Independent(Bernoulli(torch.full([5, 2, 3], 0.3)), 2),
        OneHotCategorical(logits=torch.zeros(5, 2, 3, dtype=torch.bfloat16)),
        Normal(torch.zeros(5, 2, 3, dtype=torch.float64), 1),
    ):
        assert lvzoo.estimator("rloo", samples=7)(q, log_joint, reduction="none").shape == (5,)
    assert seen == [((7, 5, 2, 3), dtype) for dtype in (torch.float32, torch.bfloat16, torch.float64)]


def test_a_class_that_is_ruled_out_is_never_drawn_and_spoils_no_gradient():
    for name in ("enumerate", "rloo", "vimco", "nvil"):
        free = torch.zeros(50, 3, requires_grad=True)
        q = OneHotCategorical(logits=free.masked_fill(torch.tensor([False, True, False]), -math.inf))
        loss = lvzoo.estimator(name)(q, lambda z: z @ torch.tensor([1.0, 100.0, 1.0]))
        assert loss.item() == pytest.approx(-1 - math.log(2)) and torch.autograd.grad(loss, free)[0].isfinite().all()


def test_audit_takes_the_same_pair():
    model = Discrete(Bernoulli)
    audit = lvzoo.audit(model.q(8), model.log_joint, parameters=[model.weights], repeats=400, warm_up=20, verbose=False)
    guide = {each["inference"]: each["guide"].get("biased") for each in audit["estimators"]}
    assert all(guide[name] is False for name in ("enumerate", "rloo", "disarm", "relax", "vimco"))
    assert guide["straight-through"] and "wake-sleep" not in guide
    assert {each["inference"]: each["model"].get("biased") for each in audit["estimators"]}["rloo"] is False
    gaussian = lvzoo.audit(Normal(torch.zeros(4, 1), 0.5), lambda z: -(z**4).sum(2), inference=["reparam", "dreg"])
    assert [each["guide"]["biased"] for each in gaussian["estimators"]] == [False, False]


def test_audit_calls_neither_rounding_nor_a_random_log_joint_a_bias():
    torch.manual_seed(0)
    best = torch.randn(6, 9)
    q = OneHotCategorical(logits=best + 0.01 * torch.randn(6, 9))
    guide_of = lambda log_joint: lvzoo.audit(q, log_joint, "enumerate", repeats=20)["estimators"][0]["guide"]
    assert guide_of(lambda z: (z * best).sum(2) + 300)["biased"] is False
    with pytest.warns(UserWarning, match="is random"):
        assert "biased" not in guide_of(lambda z: (z * best).sum(2) + torch.randn(z.shape[:2]))


def test_autocast_reaches_only_log_joint_and_inference_mode_spoils_nothing():
    def log_joint(z):
        modes.append(torch.is_autocast_enabled("cpu"))
        return (z * torch.arange(3)).sum(2) - 500

    def gradient(autocast):
        with torch.autocast("cpu", enabled=autocast):
            loss = lvzoo.estimator("enumerate")(Bernoulli(logits=logits), log_joint)
        return torch.autograd.grad(loss, logits)[0]

    logits, modes = torch.linspace(-1, 1, 12).view(4, 3).requires_grad_(), []
    assert gradient(True).equal(gradient(False)) and modes == [True, False]
    estimator = lvzoo.estimator("nvil")
    with torch.inference_mode():
        estimator(Bernoulli(logits=logits), log_joint)
    estimator(Bernoulli(logits=logits), log_joint).backward()
    assert all(parameter.grad is not None for parameter in estimator.parameters())


def test_mistakes_are_named():
    bits, log_joint = Bernoulli(logits=torch.zeros(4, 2, requires_grad=True)), lambda z: z.sum(2)
    for name, message in [("em", "needs more than q"), ("wake-sleep", "`simulate`"), ("rlo", "did you mean 'rloo'")]:
        with pytest.raises(ValueError, match=message):
            lvzoo.estimator(name)
    with pytest.raises(ValueError, match="no option 'sample'"):
        lvzoo.estimator("rloo", sample=3)
    with pytest.raises(ValueError, match="a discrete latent does not allow"):
        lvzoo.estimator("reparam")(bits, log_joint)
    with pytest.raises(ValueError, match=r"here \[4, 4\], and gave \[4\]"):
        lvzoo.estimator("rloo")(bits, lambda z: z.sum((0, 2)))
    with pytest.raises(TypeError, match="OneHotCategorical"):
        lvzoo.estimator("rloo")(Categorical(torch.ones(4, 2)), log_joint)
    with pytest.raises(ValueError, match="validate_args=False"):
        lvzoo.estimator("gumbel")(bits, lambda z: Bernoulli(0.3).log_prob(z).sum(2))
    with pytest.raises(ValueError, match="no gradient passes"):
        lvzoo.estimator("reinmax")(OneHotCategorical(logits=bits.logits), OneHotCategorical(torch.ones(2)).log_prob)
