"""Which estimator suits the discrete part of a model with two kinds of latent? The data is real-valued."""

import math

import torch
from torch import Tensor, nn
from torch.distributions import Normal

import lvzoo


class CurvedClusters(lvzoo.Model):
    """A class picks a curve, and a Gaussian a place along it."""

    def __init__(self, classes: int = 3) -> None:
        super().__init__(lvzoo.product(lvzoo.category(classes), lvzoo.gaussian(1)))
        self.decoder = nn.Sequential(nn.Linear(classes + 1, 32), nn.Tanh(), nn.Linear(32, 4))
        self.log_noise = nn.Parameter(torch.zeros(()))

    def log_prior(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        curve, place = z
        return Normal(0.0, 1.0).log_prob(place).sum(2) - math.log(curve.shape[2])

    def log_likelihood(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        return Normal(self.decoder(torch.cat(z, 2)), self.log_noise.exp()).log_prob(batch.x).sum(2)


torch.manual_seed(0)
curves, places = torch.randint(3, (1000,)), torch.randn(1000, 1)
data = 3 * torch.randn(3, 4)[curves] + torch.sin(places + torch.randn(3, 4)[curves]) + 0.2 * torch.randn(1000, 4)

# Given the class, each seed draws its own weights. The learning rate of each entry is tuned.
entries = ["enumerate+reparam", "reinforce+reparam", "vimco"]
print(lvzoo.compare(model=CurvedClusters, inference=entries, data=data, epochs=10))
