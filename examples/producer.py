"""Streams Fashion-MNIST over TCP. Run again with the same id, it resumes where it stopped."""

import argparse
import itertools

import fashion_mnist

import headrace

BATCH_SIZE = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address")
    parser.add_argument("channel")
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()

    images, labels = fashion_mnist.load("train")
    client = headrace.connect(options.address)
    with client.producer(
        options.channel, producer_id="fashion-mnist", transport="grpc", wait=60
    ) as producer:
        for epoch in range(producer.epoch, options.epochs):
            batches = fashion_mnist.shuffled(images, labels, BATCH_SIZE, seed=epoch)
            for batch in itertools.islice(batches, producer.accepted_in_epoch, None):
                producer.push(batch, copy=False)
            producer.end_epoch()


if __name__ == "__main__":
    main()
