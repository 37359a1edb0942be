"""Reverb's queue. It needs an older TensorFlow and NumPy, so it has an environment of its own."""

import dataclasses
import json
import multiprocessing
import sys
import tempfile

from tests.bench.workload import Workload, in_process

PORT = 7000  # In a network namespace, as Reverb listens on every address.


def serve(workload, stop):
    import reverb

    with tempfile.TemporaryDirectory() as folder:
        tables = [reverb.Table.queue("bench", workload.depth)]
        server = reverb.Server(tables, PORT, reverb.checkpointers.DefaultCheckpointer(folder))
        stop.wait()
        server.stop()


def send(workload, receiving):
    import numpy as np
    import reverb

    client = reverb.Client(f"localhost:{PORT}")
    client.server_info()  # It waits for the server.
    with client.trajectory_writer(num_keep_alive_refs=1) as writer:

        def write(array):
            writer.append({"x": array})
            writer.create_item("bench", 1.0, {"x": writer.history["x"][-1]})
            writer.flush(block_until_num_items=workload.depth)

        batches = workload.batches()
        # TensorFlow is slow to start, so a first batch shows when the receiver is there.
        write(np.ones(workload.size, np.uint8))
        writer.flush()
        receiving.wait()
        for array in batches:
            write(array)
        write(np.zeros(workload.size, np.uint8))


def receive(workload, receiving):
    import reverb
    import tensorflow as tf

    dataset = reverb.TrajectoryDataset(
        f"localhost:{PORT}",
        "bench",
        dtypes={"x": tf.uint8},
        shapes={"x": tf.TensorShape([workload.size])},
        max_in_flight_samples_per_worker=workload.depth,
        num_workers_per_iterator=1,
    )
    samples = dataset.as_numpy_iterator()
    next(samples)
    receiving.set()
    for sample in samples:
        if not (array := sample.data["x"])[:16].any():
            return
        yield array


def main():
    workload = Workload(int(sys.argv[1]), float(sys.argv[2]), tail_seconds=2)
    receiving, stop = (multiprocessing.get_context("spawn").Event() for _ in range(2))
    with in_process(serve, workload, stop):
        with in_process(send, workload, receiving):
            usage = workload.measure(receive(workload, receiving))
        stop.set()
    print(json.dumps(dataclasses.asdict(usage)))


if __name__ == "__main__":
    main()
