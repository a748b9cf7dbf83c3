"""Models and encoders that are given as objects, on data as PyTorch has it."""

import copy
import math
import pickle

import pytest
import torch
from torch import nn
from torch.distributions import Bernoulli, Normal
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset

import lvzoo

pytestmark = pytest.mark.filterwarnings("ignore:the score is unreliable", "ignore:the nll of")


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


class Features(lvzoo.Model):
    """Gaussian noise about a function of three bits."""

    def __init__(self, decoder=None):
        super().__init__(lvzoo.bits(3))
        self.decoder = decoder or nn.Linear(3, 6)

    def log_prior(self, batch, z):
        return z[0].sum(2) * 0 - 3 * math.log(2)

    def log_likelihood(self, batch, z):
        mean = self.decoder(z[0].flatten(0, 1)).view(*z[0].shape[:2], *batch.x.shape[1:])
        return Normal(mean, 1.0).log_prob(batch.x).flatten(2).sum(2)


def enumerated(model, x, **more):
    z = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 3)[:, None].expand(-1, len(x), -1)
    return model(x, z, **more).logsumexp(0).double().detach()


X = (randn(161, 3) > 0).float().repeat_interleave(2, 1).view(-1, 2, 3) * 4 + randn(161, 2, 3, seed=1)


def flat_encoder(*layers):
    return nn.Sequential(nn.Flatten(), nn.Linear(6, 3), *layers)


def test_instances_train_from_their_weights_and_are_left_alone():
    model, encoder = Features(), flat_encoder()
    before = copy.deepcopy(nn.ModuleList([model, encoder]))
    untrained = lvzoo.train(model=model, encoder=encoder, inference="vimco", data=X, epochs=0)
    run = lvzoo.train(model=model, encoder=encoder, inference="vimco", data=X, epochs=30, lr=0.05)
    assert same_weights(before, nn.ModuleList([model, encoder])) and same_weights(untrained.model, model)
    assert run.result["valid"]["nll"] < untrained.result["valid"]["nll"] - 5
    assert torch.allclose(run.log_prob(X), enumerated(run.model, X), atol=1e-4)
    q = Bernoulli(logits=run.encoder(X))
    with torch.no_grad():
        elbo = -lvzoo.estimator("enumerate")(q, lambda z: run.model(X, z))
    assert run.eval(X)["elbo"] == pytest.approx(elbo.item(), abs=1e-3)

    z = q.sample([2])
    assert torch.export.export(run.encoder, (X,)).module()(X).equal(q.logits)
    torch.distributions.Distribution.set_default_validate_args(False)  # its checks depend on the data
    try:
        assert torch.export.export(run.model, (X, z)).module()(X, z).equal(run.model(X, z))
    finally:
        torch.distributions.Distribution.set_default_validate_args(True)


def test_dropout_and_batch_normalization_work_in_training_and_not_in_scoring():
    def train(rate, **options):
        torch.manual_seed(0)
        decoder = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(rate), nn.Linear(8, 6))
        encoder = flat_encoder(nn.BatchNorm1d(3), nn.Dropout(rate))
        torch.manual_seed(len(options))
        options = {"inference": "rloo", "data": X, "valid": X[:20], "epochs": 2, "threads": 1} | options
        return lvzoo.train(model=Features(decoder), encoder=encoder, **options)

    run = train(0.9)
    assert not same_weights(run.model, train(0.0).model) and not same_weights(run.encoder, train(0.0).encoder)
    # An epoch is five batches, and one example that batch normalization could not take.
    assert (
        run.model.decoder[1].num_batches_tracked == run.encoder[2].num_batches_tracked == 5 * run.result["best_epoch"]
    )
    assert not run.model.training and torch.allclose(run.log_prob(X), enumerated(run.model, X), atol=1e-4)
    assert same_weights(run.model, train(0.9, epochs=1).resume(epochs=2).model)
    frozen = train(0.9, init=run, freeze="model")
    assert same_weights(frozen.model, run.model) and not same_weights(frozen.encoder, run.encoder)


@pytest.mark.parametrize(
    ("sizes", "head"),
    [
        ({"model": "sbn", "layers": [5, 2], "inference": "rws"}, lambda h: h[:, :5]),
        ({"model": "categorical-vae", "variables": 3, "classes": 4}, lambda h: h.view(-1, 3, 4)),
        ({"model": "vae", "latent": 6}, lambda h: h.chunk(2, 1)),
        ({"model": "vae", "latent": 6}, lambda h: Normal(h[:, :6], h[:, 6:].exp())),
    ],
)
def test_an_encoder_serves_the_built_in_models(images, sizes, head):
    class Encoder(nn.Linear):
        def __init__(self):
            super().__init__(9, 12)

        def forward(self, x):
            return head(super().forward(x))

    run = lvzoo.train(encoder=Encoder, data=images, epochs=20, lr=0.01, evaluator="importance", gaps=True, **sizes)
    assert run.result["valid"]["nll"] < run.result["valid"]["baseline_nll"] - 0.5
    assert isinstance(run.encoder, Encoder)
    with pytest.raises(AttributeError, match="C\\+\\+"):
        run.model
    run.save("run")
    assert lvzoo.load("run", encoder=Encoder).log_prob(images[:5]).equal(run.log_prob(images[:5]))
    with pytest.raises(ValueError, match="encoder="):
        lvzoo.load("run").log_prob(images)


def test_a_run_is_saved_pickled_resumed_and_audited():
    model = Features()
    model.encoder = flat_encoder()  # as most VAEs are written
    model.register_buffer("mask", torch.ones(2, dtype=torch.bool))
    options = {"model": model, "encoder": model.encoder, "inference": "rloo", "data": X, "threads": 1}
    whole = lvzoo.train(**options, epochs=3)
    assert whole.model.encoder is whole.encoder and not same_weights(whole.encoder, model.encoder)
    lvzoo.train(**options, epochs=1, out="run")
    assert same_weights(lvzoo.resume("run", model=model, encoder=model.encoder, data=X, epochs=3).model, whole.model)
    assert same_weights(pickle.loads(pickle.dumps(whole)).model, whole.model)
    audit = lvzoo.audit(whole, inference=["rloo", "straight-through"], data=X, repeats=300)
    assert [each["guide"]["biased"] for each in audit["estimators"]] == [False, True]
    with pytest.raises(ValueError, match="model=..."):
        lvzoo.load("run").log_prob(X)
    with pytest.raises(ValueError, match=r"an example is \[3, 2\], and in the training data it is \[2, 3\]"):
        whole.log_prob(X.mT)
    model.tied = model.encoder[1]
    with pytest.raises(ValueError, match="shares 'tied.weight'"):
        lvzoo.train(**options)


def test_a_comparison_takes_an_instance_and_opens_again():
    options = {"model": Features(), "inference": ["exact", "rloo"], "data": X, "seeds": 2, "epochs": 2, "lr": 0.05}
    found = lvzoo.compare(**options, out="out")
    assert isinstance(found.runs[0].model, Features)
    assert lvzoo.compare(**options | {"data": 10 * X}).result["margin"] == found.result["margin"]
    assert lvzoo.report("out", model=options["model"]).summary == found.summary
    with pytest.raises(ValueError, match="has changed"):
        lvzoo.compare(**options | {"model": Features(), "seeds": 3}, out="out")


def test_data_sets_and_loaders_give_each_example_once():
    dataset = TensorDataset(X, torch.arange(len(X)))
    hash_of = lambda data: lvzoo.train(model=Features, inference="exact", data=data, epochs=0).result["data_hash"]
    same = [dataset, DataLoader(dataset, batch_size=50, shuffle=True, drop_last=True), list(X), X.numpy()]
    assert {hash_of(data) for data in same} == {hash_of(X)}
    assert hash_of(DataLoader(dataset, sampler=SubsetRandomSampler(range(100)))) == hash_of(X[:100]) != hash_of(X)
    with pytest.raises(ValueError, match="conditional = True"):
        hash_of((X, torch.arange(len(X))))


class Tagged(lvzoo.Model):
    """Sequences of integer pairs, given a label."""

    conditional = True

    def __init__(self):
        super().__init__(lvzoo.bits(3))
        self.of_z, self.of_label = nn.Linear(3, 5), nn.Embedding(2, 5)

    log_prior = Features.log_prior

    def log_likelihood(self, batch, z):
        log_chances = (self.of_z(z[0]) + self.of_label(batch.inputs)).log_softmax(2)
        counts = (nn.functional.one_hot(batch.x, 5).sum(2) * batch.mask.unsqueeze(2)).sum(1)
        return (log_chances * counts).sum(2)


class TaggedEncoder(nn.Linear):
    def __init__(self):
        super().__init__(3, 3)

    def forward(self, x, lengths, inputs):
        return super().forward(torch.cat([x.sum(1) / lengths.to(x).unsqueeze(1), inputs.unsqueeze(1)], 1))


@pytest.mark.parametrize("encoder", [None, TaggedEncoder])
def test_sequences_of_integers_with_inputs(encoder):
    torch.manual_seed(0)
    labels = torch.arange(80) % 2
    sequences = [torch.randint(2, (1 + i % 7, 2)) + 3 * label for i, label in enumerate(labels)]
    run = lvzoo.train(model=Tagged, encoder=encoder, inference="nvil", data=(sequences, labels), epochs=30, lr=0.1)
    alone = [
        enumerated(run.model, x[None], lengths=torch.tensor([len(x)]), inputs=label[None])
        for x, label in zip(sequences, labels)
    ]
    found = run.log_prob(list(zip(sequences, labels)))
    assert torch.allclose(found, torch.cat(alone), atol=1e-4)
    assert found.sum() / sum(x.numel() for x in sequences) > -math.log(2) - 0.1
    assert run.log_prob((sequences, 1 - labels)).mean() < found.mean() - 3
    assert run.infer((sequences[:1], labels[:1]))["latent"].shape == (1, 3)


def test_a_model_with_no_simulate_is_refused_only_what_needs_it():
    run = lvzoo.train(model=Features, data=X, epochs=1)
    for fails in (
        lambda: run.sample(2),
        lambda: lvzoo.train(model=Features, inference="wake-sleep", data=X),
        lambda: lvzoo.train(model=Features, data=X, evaluator="ais"),
    ):
        with pytest.raises(ValueError, match="`simulate`"):
            fails()
    assert math.isfinite(run.eval(X, evaluator="refit", refit_steps=20)["nll"])

    class Simulating(Features):
        def simulate(self, count):
            z = torch.rand(count, 3).round()
            return self.decoder(z).view(count, 2, 3) + torch.randn(count, 2, 3), z

    dreamt = lvzoo.train(model=Simulating, inference="wake-sleep", data=X, epochs=2)
    assert dreamt.sample(4).shape == (4, 2, 3) and dreamt.sample(4).is_floating_point()


class ClassAndPlace(lvzoo.Model):
    """x = offset[class] + place + noise, where the place and the noise are standard normal."""

    def __init__(self):
        super().__init__(lvzoo.product(lvzoo.category(2), lvzoo.gaussian(1)))
        self.offset = nn.Parameter(torch.tensor([[-0.5], [0.5]]))

    def log_prior(self, batch, z):
        return Normal(0, 1).log_prob(z[1]).sum(2) - math.log(2)

    def log_likelihood(self, batch, z):
        return Normal(z[0] @ self.offset + z[1], 1).log_prob(batch.x).sum(2)


class PlaceGivenClass(nn.Module):
    """It can be the exact posterior."""

    def __init__(self):
        super().__init__()
        self.of_x, self.place = nn.Linear(1, 2), nn.Linear(3, 2)

    def forward(self, x):
        return self.of_x(x), lambda y: self.place(torch.cat([y, x.expand(len(y), -1, -1)], 2)).chunk(2, 2)


@pytest.mark.parametrize("inference", [None, "rloo+reparam:samples=3:samples-2=2", "nvil+rloo", "vimco"])
def test_each_part_of_a_latent_has_its_estimator_and_may_depend_on_those_before(inference):
    x = 2 * randn(400, 1).sign() + math.sqrt(2) * randn(400, 1, seed=1)
    options = {"epochs": 60, "lr": 0.03, "schedule": "cosine", "holdout": 0, "batch_size": 50}
    run = lvzoo.train(model=ClassAndPlace, encoder=PlaceGivenClass, inference=inference, data=x, **options)
    assert run.result["inference"] == (inference or "enumerate+reparam")
    offset = run.model.offset.detach().flatten()
    assert offset.sort().values.tolist() == pytest.approx([-2, 2], abs=0.3)
    exact = (Normal(offset, math.sqrt(2)).log_prob(x).logsumexp(1) - math.log(2)).mean().item()
    assert -run.result["train"]["nll"] == pytest.approx(exact, abs=0.01)
    assert run.result["train"]["elbo"] == pytest.approx(exact, abs=0.1 if inference == "vimco" else 0.02)


def test_a_prior_that_looks_up_each_examples_inputs_is_scored_exactly():
    class Lookup(lvzoo.Model):
        conditional = True

        def __init__(self):
            super().__init__(lvzoo.category(2))
            self.prior = nn.Linear(3, 2)

        def log_prior(self, batch, z):
            log_chances = self.prior(batch.inputs).log_softmax(1).expand(len(z[0]), -1, -1)
            return log_chances.gather(2, z[0].argmax(2, keepdim=True)).squeeze(2)

        def log_likelihood(self, batch, z):
            return Normal(3 * z[0][:, :, :1], 1).log_prob(batch.x[:, 0]).sum(2)

    x, inputs = [randn(1 + i % 4, 1, seed=i) for i in range(20)], randn(20, 3)
    run = lvzoo.train(model=Lookup, inference="exact", data=(x, inputs), epochs=1)
    each = Normal(torch.tensor([3.0, 0.0]), 1).log_prob(torch.stack([steps[0] for steps in x]))
    exact = (run.model.prior(inputs).log_softmax(1) + each).logsumexp(1).double()
    assert torch.allclose(run.log_prob((x, inputs)), exact, atol=1e-5)
    assert torch.allclose(run.log_prob((x[2:3], inputs[2:3])), exact[2], atol=1e-5)  # as many steps as inputs


def test_chains_over_sequences_with_an_encoder():
    class Independent(lvzoo.Model):
        data_kind = "sequences"

        def __init__(self):
            super().__init__(lvzoo.chains(1, 2))
            self.means = nn.Parameter(torch.tensor([[-1.0], [1.0]]))

        def log_prior(self, batch, z):
            return (batch.lengths * -math.log(2)).expand(len(z[0]), -1)

        def log_likelihood(self, batch, z):
            return (Normal(z[0][:, :, 0] @ self.means, 1).log_prob(batch.x).sum(3) * batch.mask).sum(2)

    x = [2 * randn(1 + i % 4, 1, seed=i) for i in range(100)]
    run = lvzoo.train(model=Independent, encoder=lambda: nn.Linear(1, 2), data=x, epochs=30, lr=0.1)
    exact = [(Normal(run.model.means.T, 1).log_prob(steps).logsumexp(1) - math.log(2)).sum().item() for steps in x]
    assert run.log_prob(x).tolist() == pytest.approx(exact, abs=0.1)
    with pytest.warns(UserWarning, match="padding is scored"):
        run.log_prob(nn.utils.rnn.pad_sequence(x, batch_first=True))


def test_parameters_and_buffers_that_a_module_replaces_still_train():
    class Rebinding(nn.Linear):
        def __init__(self, replaces):
            super().__init__(3, 6)
            self.replaces = replaces
            self.register_buffer("gain", torch.ones(()))

        def forward(self, z):
            if self.replaces:
                self.weight.data = self.weight.data.clone()
            mean = super().forward(z) * self.gain
            if self.training and self.replaces:
                self.gain = self.gain / 2
            return mean

    def train(replaces, steps):
        torch.manual_seed(0)
        options = {"inference": "rloo", "optimizer": "sgd", "holdout": 0, "steps": steps}
        return lvzoo.train(model=Features(Rebinding(replaces)), data=X, **options).model.decoder

    assert train(True, 1).weight.equal(train(False, 1).weight) and train(True, 3).gain == 1 / 8


def test_enumeration_in_pieces_trains_what_is_scored():
    model = Features(nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 30_000)))
    options = {"inference": "exact", "holdout": 0, "epochs": 1, "batch_size": 64, "lr": 1e-9}
    run = lvzoo.train(model=model, data=randn(64, 30_000), **options)
    assert -run.metrics[0]["train_objective"] == pytest.approx(run.result["train"]["nll"], abs=0.1)


def test_a_data_set_that_draws_its_examples_draws_others_for_each_split():
    class Noise(torch.utils.data.Dataset):
        def __len__(self):
            return 20

        def __getitem__(self, index):
            return torch.randn(6)

    first, second = lvzoo.train(model=Features, data=Noise(), valid=Noise(), epochs=0).result["data_hash"].split("-")
    assert first != second
    with pytest.raises(ValueError, match="examples first"):
        lvzoo.train(model=Features, data=DataLoader(list(X), collate_fn=nn.utils.rnn.pad_sequence))


def test_an_argmax_is_refused_only_where_it_loses_a_gradient():
    class Indexed(ClassAndPlace):
        def log_prior(self, batch, z):
            return super().log_prior(batch, z) + 0 * z[0].argmax(2)

    def train(inference):
        return lvzoo.train(model=Indexed, inference=inference, data=randn(20, 1), epochs=1)

    assert [train(name).result["status"] for name in ("enumerate+reparam", "vimco")] == ["ok", "ok"]
    with pytest.raises(ValueError, match="argmax"):
        train("gumbel-st+reparam")


def test_mistakes_are_named():
    class AlwaysDropping(nn.Linear):
        def forward(self, z):
            return nn.functional.dropout(super().forward(z))

    holding = Features()
    holding.decode = lambda z: holding.decoder(z)
    for options, message in [
        ({"model": Features, "encoder": nn.Sequential(nn.Flatten(), nn.Linear(6, 4))}, r"logits \[\d+, 3\], and gave"),
        ({"model": ClassAndPlace, "inference": "reparam+rloo"}, "for reparam on categories"),
        ({"model": ClassAndPlace, "inference": "vimco+reparam"}, "must be one of the ELBO"),
        ({"model": ClassAndPlace, "inference": "reparam"}, "as in rloo\\+reparam"),
        ({"model": Features, "inference": "rloo+rloo"}, "has one part"),
        ({"model": Features(nn.LazyLinear(6))}, "call it once first"),
        ({"model": holding}, "holds on to this very instance"),
        ({"model": Features(AlwaysDropping(3, 6))}, "random in evaluation mode"),
        ({"model": Features, "encoder": TaggedEncoder}, "takes `lengths`, and the data has none"),
        ({"model": Tagged}, r"give \(x, inputs\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            lvzoo.train(data=X, **options)
