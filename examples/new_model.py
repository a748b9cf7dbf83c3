"""A model with a convolutional decoder, for 8 x 8 pictures. It gets a guide and every strategy for binary latents."""

import torch
from torch import Tensor, nn

import lvzoo


def log_mass(logits: Tensor, bits: Tensor) -> Tensor:
    return (bits * logits - nn.functional.softplus(logits)).sum(-1)


@lvzoo.register("conv")
class Conv(lvzoo.Model):
    def __init__(self, latent: int = 6, channels: int = 8) -> None:
        super().__init__(lvzoo.bits(latent))
        self.prior = nn.Parameter(torch.zeros(latent))
        self.decoder = nn.Sequential(
            nn.Linear(latent, channels * 16),
            nn.Unflatten(1, (channels, 4, 4)),
            nn.Tanh(),
            nn.ConvTranspose2d(channels, 1, kernel_size=4, stride=2, padding=1),
            nn.Flatten(),
        )

    def logits(self, z: Tensor) -> Tensor:
        return self.decoder(2 * z.reshape(-1, z.shape[-1]) - 1).reshape(*z.shape[:-1], 64)

    def log_prior(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        return log_mass(self.prior, z[0])

    def log_likelihood(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        return log_mass(self.logits(z[0]), batch.x)

    def simulate(self, count: int) -> tuple[Tensor, Tensor]:
        z = torch.bernoulli(self.prior.sigmoid().expand(count, -1))
        return torch.bernoulli(self.logits(z).sigmoid()), z


if __name__ == "__main__":
    print(lvzoo.compare(model="conv", inference=["exact", "rws", "disarm"], data="digits", epochs=10, lr=0.01))
