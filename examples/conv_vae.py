"""A convolutional VAE with categorical latents and its own encoder, on 8 x 8 digits."""

import math

import torch
from torch import Tensor, nn

import lvzoo

VARIABLES, CLASSES = 8, 4


class ConvVae(lvzoo.Model):
    def __init__(self) -> None:
        super().__init__(lvzoo.categories(VARIABLES, CLASSES))
        self.decoder = nn.Sequential(
            nn.Flatten(),
            nn.Linear(VARIABLES * CLASSES, 16 * 4 * 4),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Unflatten(1, (16, 4, 4)),
            nn.ConvTranspose2d(16, 1, kernel_size=4, stride=2, padding=1),
        )

    def log_prior(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        return z[0].new_full(z[0].shape[:2], -VARIABLES * math.log(CLASSES))

    def log_likelihood(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        logits = self.decoder(z[0].flatten(0, 1)).view(*z[0].shape[:2], 64)  # z[0] is [samples, batch, 8, 4]
        return (batch.x * logits - nn.functional.softplus(logits)).sum(2)


encoder = nn.Sequential(
    nn.Unflatten(1, (1, 8, 8)),
    nn.Conv2d(1, 16, kernel_size=4, stride=2, padding=1),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(16 * 4 * 4, VARIABLES * CLASSES),
    nn.Unflatten(1, (VARIABLES, CLASSES)),
)

run = lvzoo.train(model=ConvVae(), encoder=encoder, inference="reinmax", data="digits", epochs=20)
print(f"test nll {run.result['test']['nll']:.2f}; independent pixels have {run.result['test']['baseline_nll']:.2f}")

pictures = torch.rand(5, 64).round()
exported = torch.export.export(run.encoder, (pictures,))
print(exported.module()(pictures).argmax(2))
