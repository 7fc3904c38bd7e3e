"""Writes the handwritten digits that examples/cpp/train_digits.cpp learns:  export.py digits.npz

Needs scikit-learn. The data is its copy of "Optical Recognition of Handwritten Digits" by
E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, 1998, CC BY 4.0): 1,797 pictures of
8 x 8 pixels. Every fifth is held out.
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits


def main() -> None:
    parser = argparse.ArgumentParser(description="Exports scikit-learn's digits.")
    parser.add_argument("path", help="the .npz file to write")
    data = load_digits()
    pictures = (data.images[:, None] / data.images.max()).astype(np.float32)
    held_out = np.arange(len(pictures)) % 5 == 0
    np.savez(
        parser.parse_args().path,
        train_pictures=pictures[~held_out],
        train_labels=data.target[~held_out],
        test_pictures=pictures[held_out],
        test_labels=data.target[held_out],
    )


if __name__ == "__main__":
    main()
