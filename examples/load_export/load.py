"""Draws samples from a file that `lvzoo export` wrote, and scores them. It needs PyTorch alone."""

import argparse

import torch

SAMPLES = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a .pt file")
    model = torch.jit.load(parser.parse_args().model)
    torch.manual_seed(0)

    with torch.no_grad():
        # Bits come as one tensor, and sentences as (tokens, lengths).
        drawn = model.sample(SAMPLES)
        if isinstance(drawn, tuple):
            log_prob = model(*drawn)
            lines = model.decode(*drawn)
        else:
            log_prob = model(drawn)
            lines = ["".join(map(str, bits)) for bits in drawn.int().tolist()]

    for score, line in zip(log_prob.tolist(), lines, strict=True):
        print(f"{score:.4f}\t{line}")


if __name__ == "__main__":
    main()
