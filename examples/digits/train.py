"""Trains the bundled digit classifier and writes digits.onnx, labels.txt and three.png.

Needs torch, onnx, scikit-learn and pillow. The data is scikit-learn's copy of "Optical Recognition
of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998,
CC BY 4.0): 1,797 pictures of 8 x 8 pixels, light on dark.
"""

from pathlib import Path

import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).parent
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SIZE = 16
HELD_OUT = 360
EPOCHS = 40
BATCH = 64
SHOWN_LABEL = "three"
SHOWN_SIZE = 128


def enlarge(pictures: Tensor, size: int) -> Tensor:
    return functional.interpolate(pictures, size=size, mode="bilinear")


def jitter(pictures: Tensor) -> Tensor:
    """Shifts, turns and stretches each picture a little."""
    transforms = torch.eye(2, 3) + 0.08 * torch.randn(len(pictures), 2, 3)
    grid = functional.affine_grid(transforms, list(pictures.shape), align_corners=False)
    return functional.grid_sample(pictures, grid, align_corners=False)


def stage(channels_in: int, channels_out: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False),
        nn.BatchNorm2d(channels_out),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )


def train(pictures: Tensor, digits: Tensor) -> nn.Module:
    features = 32 * (SIZE // 4) ** 2
    model = nn.Sequential(
        stage(1, 16), stage(16, 32), nn.Flatten(), nn.Linear(features, len(LABELS))
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(pictures)).split(BATCH):
            loss = functional.cross_entropy(model(jitter(pictures[batch])), digits[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()
    return nn.Sequential(model, nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    originals = torch.tensor(data.images, dtype=torch.float32)[:, None] / data.images.max()
    pictures = enlarge(originals, SIZE)
    digits = torch.tensor(data.target)

    model = train(pictures[HELD_OUT:], digits[HELD_OUT:])
    right = model(pictures[:HELD_OUT]).argmax(dim=1) == digits[:HELD_OUT]
    print(f"{right.sum()} of {HELD_OUT} held-out pictures are classified correctly")

    # The tracing exporter writes one file, with no stack traces in it.
    torch.onnx.export(
        model,
        (pictures[:2],),
        FOLDER / "digits.onnx",
        input_names=["picture"],
        output_names=["probabilities"],
        dynamic_axes={"picture": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    (FOLDER / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    index = digits[:HELD_OUT].tolist().index(LABELS.index(SHOWN_LABEL))
    shown = enlarge(originals[index : index + 1], SHOWN_SIZE)[0, 0]
    Image.fromarray((255 * shown).round().byte().numpy()).save(FOLDER / f"{SHOWN_LABEL}.png")


if __name__ == "__main__":
    main()
