"""Kingma's M2 (Kingma et al. 2014) on MNIST with 100 labels: `python m2.py FOLDER_OF_IDX_FILES [EPOCHS]`.

The class y is summed out, and the style z is reparameterized. The bound over z serves as log p(x, y) for the sum.
"""

import gzip
import math
import sys
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli, Normal, OneHotCategorical

import lvzoo


def read(name: str, header: int) -> Tensor:
    contents = gzip.decompress(Path(sys.argv[1], f"{name}-ubyte.gz").read_bytes())
    return torch.frombuffer(bytearray(contents[header:]), dtype=torch.uint8)


torch.manual_seed(0)
torch.set_flush_denormal(True)
pixels, classes, styles, hidden = 784, 10, 8, 128
classifier = nn.Sequential(nn.Dropout(0.3), nn.Unflatten(1, (1, 28, 28)))
for channels in (1, 16), (16, 32):
    classifier.extend([nn.Conv2d(*channels, kernel_size=5), nn.MaxPool2d(2), nn.ReLU()])
classifier.extend([nn.Flatten(), nn.Dropout(0.5), nn.Linear(32 * 4 * 4, classes)])
decoder = nn.Sequential(nn.Linear(classes + styles, hidden), nn.ReLU(), nn.Linear(hidden, pixels))
from_x, from_y, to_style = nn.Linear(pixels, hidden), nn.Linear(classes, hidden), nn.Linear(hidden, 2 * styles)
over_y, over_z = lvzoo.estimator("enumerate"), lvzoo.estimator("reparam")


def elbo_given(x: Tensor, y: Tensor) -> Tensor:
    """A bound on log p(x, y) as [samples, batch], for y [samples, batch, classes]."""
    mean, log_scale = to_style((from_x(x) + from_y(y)).relu()).flatten(0, 1).chunk(2, 1)

    def log_joint(z: Tensor) -> Tensor:  # the batch of z is every pair of a sample of y and an example
        likelihood = Bernoulli(logits=decoder(torch.cat([y, z.view(*y.shape[:2], styles)], 2)), validate_args=False)
        return likelihood.log_prob(x).sum(2).view(1, -1) + Normal(0.0, 1.0).log_prob(z).sum(2) - math.log(classes)

    return -over_z(Normal(mean, log_scale.exp()), log_joint, reduction="none").view(y.shape[:2])


def accuracy(images: Tensor, labels: Tensor) -> float:
    with torch.no_grad():
        return (classifier.eval()(images).argmax(1) == labels).float().mean().item()


images, labels = read("train-images-idx3", 16).view(-1, pixels) / 255, read("train-labels-idx1", 8).long()
split = len(images) * 5 // 6  # the rest is for validation
known = torch.cat([(labels[:split] == label).nonzero()[:10, 0] for label in range(classes)])
epochs = int(sys.argv[2]) if len(sys.argv) > 2 else 30
optimizer = torch.optim.Adam(nn.ModuleList([classifier, decoder, from_x, from_y, to_style]).parameters(), lr=3e-3)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
for epoch in range(epochs):
    classifier.train()
    for step, rows in enumerate(torch.randperm(split).split(100)):
        some = known[torch.randperm(len(known))[:30]]
        x, y = images[some].bernoulli(), nn.functional.one_hot(labels[some], classes).float()
        loss = 50 * nn.functional.cross_entropy(classifier(x), y) - 0.3 * elbo_given(x, y[None]).mean()
        if epoch > 0 or step >= 200:  # the labels first decide what each class is
            x = images[rows].bernoulli()
            loss += over_y(OneHotCategorical(logits=classifier(x)), lambda y: elbo_given(x, y))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    schedule.step()
    print(f"epoch {epoch + 1}: validation accuracy {accuracy(images[split:], labels[split:]):.3f}", flush=True)

test = read("t10k-images-idx3", 16).view(-1, pixels) / 255, read("t10k-labels-idx1", 8).long()
print(f"test accuracy {accuracy(*test):.3f}")
