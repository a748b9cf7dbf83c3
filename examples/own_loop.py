"""An estimator in a plain PyTorch loop, and an audit that says which one to use."""

import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli, Normal

import lvzoo

torch.manual_seed(0)
causes = (torch.rand(2000, 5) < 0.3).float()
data = causes @ torch.randn(5, 12) + 0.3 * torch.randn(2000, 12)

encoder, decoder = nn.Sequential(nn.Linear(12, 64), nn.Tanh(), nn.Linear(64, 5)), nn.Linear(5, 12)
prior, log_noise = nn.Parameter(torch.zeros(5)), nn.Parameter(torch.zeros(()))


def log_joint(x: Tensor, z: Tensor) -> Tensor:
    """For z [samples, batch, 5], which a relaxed estimator fills with fractions."""
    log_prior = Bernoulli(logits=prior, validate_args=False).log_prob(z).sum(2)
    return log_prior + Normal(decoder(z), log_noise.exp()).log_prob(x).sum(2)


estimator = lvzoo.estimator("rloo", samples=4)
parameters = [*encoder.parameters(), *decoder.parameters(), prior, log_noise, *estimator.parameters()]
optimizer = torch.optim.Adam(parameters, lr=0.01)
for step in range(2001):
    x = data[torch.randint(len(data), (64,))]
    loss = estimator(Bernoulli(logits=encoder(x)), lambda z: log_joint(x, z))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 500 == 0:
        print(f"step {step}: negative ELBO {loss.item():.2f}")

q = Bernoulli(logits=encoder(x))
print(lvzoo.audit(q, lambda z: log_joint(x, z), inference=["rloo", "disarm", "gumbel-st"]))
