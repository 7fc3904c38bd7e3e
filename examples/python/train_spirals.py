"""Trains a small network to tell three spirals apart, with each step replayed as one plan.

pip install .
python3 examples/python/train_spirals.py
"""

import math

import weft
from weft import Tensor, nn

CLASSES = 3


def spirals(count: int) -> tuple[Tensor, Tensor]:
    """Noisy points and their classes, drawn on the device."""
    labels = weft.random.integers(count, 0, CLASSES)
    radius = weft.random.uniform(count, 0.1, 1)
    angle = 4 * radius + labels * (2 * math.pi / CLASSES) + weft.random.normal(count, std=0.15)
    return weft.stack([radius * weft.cos(angle), radius * weft.sin(angle)], axis=1), labels


def main() -> None:
    weft.random.seed(0)
    network = nn.Sequential(
        nn.Linear(2, 64), weft.gelu, nn.Linear(64, 64), weft.gelu, nn.Linear(64, CLASSES)
    )
    optimizer = weft.optim.AdamW(network, lr=1e-2)

    def loss_of(points: Tensor, labels: Tensor) -> Tensor:
        return nn.cross_entropy(network(points), labels)

    @weft.compile
    def step() -> Tensor:
        loss, gradients = weft.value_and_grad(loss_of, network)(*spirals(128))
        optimizer.step(gradients)
        return loss

    for number in range(201):
        loss = step()
        if number % 50 == 0:
            print(f"step {number:3}: loss {loss:.3f}")

    points, labels = spirals(1000)
    print(f"accuracy on new points: {(network(points).argmax(axis=1) == labels).mean():.1%}")


if __name__ == "__main__":
    main()
