"""From an array to an audited estimator and a comparison: ARM (Yin and Zhou 2019) for one layer of bits."""

import numpy as np
import torch

import lvzoo


@lvzoo.register("my-arm")
class Arm(lvzoo.Strategy):
    latents = (lvzoo.LatentKind.BITS,)

    def __init__(self, pairs: int = 1) -> None:
        super().__init__()
        self.pairs = pairs

    def objective(self, step: lvzoo.Step) -> lvzoo.Objective:
        q = step.guide()
        noise = torch.rand(self.pairs, *q.logits.shape)
        first = step.score((noise > (-q.logits).sigmoid()).float(), q)
        second = step.score((noise < q.logits.sigmoid()).float(), q)
        gradient = (first.log_weight - second.log_weight).detach().unsqueeze(2) * (noise - 0.5)
        return first.with_elbo((first.log_p + second.log_p) / 2 + (gradient * q.logits).sum(2))


chance = np.random.default_rng(0)
causes = chance.random((2000, 4)) < 0.3
images = causes.repeat(6, axis=1) ^ (chance.random((2000, 24)) < 0.05)

run = lvzoo.train(model="sbn", layers=4, inference="my-arm", data=images, epochs=10)
print(lvzoo.audit(run, inference=["my-arm", "rloo:samples=2", "gumbel-st"], data=images))
print(lvzoo.compare(model="sbn", layers=4, inference=["my-arm", "my-arm:pairs=4", "nvil"], data=images, epochs=10))
