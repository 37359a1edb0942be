"""Feeds points of a linear function to the daemons whose addresses are its arguments."""

import sys

import numpy as np

import headrace

EPOCHS = 3
BATCHES = 40

with headrace.connect_all(sys.argv[1:], wait=600) as hosts:
    hosts.create_channel("example", capacity_bytes=64 << 20)
    # With a fixed id and seeded batches, a restarted pod carries on where the last one stopped.
    with hosts.producer("example", producer_id="producer") as producer:
        for epoch in range(producer.epoch, EPOCHS):
            for index in range(producer.accepted_in_epoch, BATCHES):
                x = np.random.default_rng([epoch, index]).standard_normal((256, 64), np.float32)
                producer.push({"x": x, "y": x.sum(axis=1, keepdims=True)})
            producer.end_epoch()
