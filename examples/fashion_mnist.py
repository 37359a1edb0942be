"""Reads Fashion-MNIST (Zalando Research, MIT licence) from Debian's dataset-fashion-mnist."""

import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FOLDER = Path("/usr/share/datasets/fashion-mnist")
TRAINING_IMAGES = 60_000
Bytes = NDArray[np.uint8]


def load(part: str) -> tuple[Bytes, Bytes]:
    """Returns the images and labels of "train" or "t10k"."""

    def read(kind: str, header_bytes: int) -> Bytes:
        data = gzip.decompress((FOLDER / f"{part}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header_bytes).copy()

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)


def shuffled(images: Bytes, labels: Bytes, size: int, seed: int) -> Iterator[dict[str, object]]:
    """One epoch of batches, scaled to [0, 1]."""
    order = np.random.default_rng(seed).permutation(len(images))
    for start in range(0, len(order), size):
        chosen = order[start : start + size]
        yield {"image": images[chosen] / np.float32(255), "label": labels[chosen].astype(np.int64)}
