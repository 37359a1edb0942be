"""Batches that say which one they are."""

import numpy as np

# Large enough to be lent from the arena, not copied.
LENT = 128 << 10


def numbered(number, size=8):
    return {"x": np.full(size // 8, number, np.int64)}


def number_of(batch):
    values = batch["x"]
    assert (values == values[0]).all()
    return int(values[0])


def numbers(batches):
    return [number_of(batch) for batch in batches]


def fill(client, channel, values, size=8, finish=True, **options):
    """Pushes a batch for each number, and ends the epoch at each None."""
    producer = client.producer(channel, **options)
    for value in values:
        if value is None:
            producer.end_epoch()
        else:
            producer.push(numbered(value, size))
    producer.finish() if finish else producer.detach()
