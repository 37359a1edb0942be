"""Ray preprocesses a dataset and feeds two hosts, which are two private daemons here."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import ray.data

import headrace
import headrace.ray


def decode(rows: Any) -> Any:
    """Its result depends on the rows alone, so Ray may run it again."""
    images = [np.random.default_rng(row).random((3, 32, 32), np.float32) for row in rows["id"]]
    return {"image": np.stack(images), "label": rows["id"] % 10}


def train(client: headrace.Client) -> list[int]:
    with client.consumer("train") as consumer:
        return [sum(1 for _ in epoch) for epoch in consumer.epochs()]


def main() -> None:
    dataset = ray.data.range(1000, override_num_blocks=8).map_batches(decode, batch_size=None)
    with ThreadPoolExecutor() as pool, headrace.serve() as first, headrace.serve() as second:
        addresses = [first.address, second.address]
        headrace.connect_all(addresses).create_channel("train", producers=2)
        trainers = pool.map(train, [first, second])
        result = headrace.ray.write(dataset, addresses, "train", batch_size=32, epochs=2)
        print(f"Wrote {result.rows} rows and dropped {result.dropped_rows}")
        counts, other_counts = trainers
        assert counts == other_counts
        print(f"Each host read {counts} batches")


if __name__ == "__main__":
    main()
