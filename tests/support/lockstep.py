"""Reads a channel on several hosts as a data-parallel job does."""

import contextlib

import headrace


def read_in_lockstep(hosts, channel, on_round=lambda epoch, round: None):
    """Returns each epoch's rounds. No rank moves on until all have a batch, or all an ending."""

    def pop(consumer):
        try:
            return consumer.pop(timeout=120)
        except (headrace.EndOfEpoch, headrace.EndOfData) as ending:
            return type(ending)

    with contextlib.ExitStack() as stack:
        consumers = [
            stack.enter_context(client.consumer(channel, rank=rank, auto_ack=False))
            for client in hosts.clients
            for rank in range(client.get_channel(channel)["options"]["ranks"])
        ]
        epochs = [[]]
        while True:
            popped = [pop(consumer) for consumer in consumers]
            if all(each is headrace.EndOfData for each in popped):
                return epochs if epochs[-1] else epochs[:-1]
            if all(each is headrace.EndOfEpoch for each in popped):
                epochs.append([])
                continue
            assert all(isinstance(each, headrace.Batch) for each in popped), popped
            on_round(len(epochs) - 1, len(epochs[-1]))
            epochs[-1].append(popped)
            for batch in popped:
                batch.ack()


def values_of(epochs):
    return [[[batch["id"].tolist() for batch in each] for each in epoch] for epoch in epochs]
