"""Other ways to carry a workload. Each function returns what the workload measures."""

import itertools
import json
import os
import socket
import subprocess

import numpy as np

from tests.bench.usage import Usage
from tests.bench.workload import POOL_BYTES, SMALL_QUEUE, in_process
from tests.support.processes import ROOT, in_namespaces

REVERB_PYTHON = ROOT / ".tools/reverb/bin/python"


def send_flight(workload, port):
    import pyarrow as pa
    from pyarrow import flight

    schema = pa.schema({"x": pa.uint8()})
    batches = workload.batches(lambda array: pa.record_batch([pa.array(array)], schema))
    client = flight.connect(f"grpc://127.0.0.1:{port}")
    writer, _ = client.do_put(flight.FlightDescriptor.for_path("bench"), schema)
    with writer:
        for batch in batches:
            writer.write_batch(batch)


def through_flight(workload):
    import pyarrow as pa
    from pyarrow import flight

    pa.array([0]).to_numpy()  # The first call imports pandas.

    class Receiver(flight.FlightServerBase):
        def do_put(self, context, descriptor, reader, writer):
            self.result = workload.measure(chunk.data.column(0).to_numpy() for chunk in reader)

    with Receiver("grpc://127.0.0.1:0") as server:
        with in_process(send_flight, workload, server.port):
            pass
        return server.result


def zeromq_socket(workload, kind):
    import zmq

    result = zmq.Context.instance().socket(kind)
    result.set_hwm(min(SMALL_QUEUE, POOL_BYTES // workload.size))
    return result


def send_zeromq(workload, port):
    import zmq

    batches = workload.batches()
    with zeromq_socket(workload, zmq.PUSH) as pipe:
        pipe.connect(f"tcp://127.0.0.1:{port}")
        for array in batches:
            pipe.send(array, copy=False)
        pipe.send(b"")
    zmq.Context.instance().term()


def through_zeromq(workload):
    import zmq

    # pyzmq advises copying below its threshold.
    copy = workload.size < zmq.COPY_THRESHOLD

    def arrays(pipe):
        while len(message := pipe.recv(copy=copy)):
            yield np.frombuffer(message, np.uint8)

    with zeromq_socket(workload, zmq.PULL) as pipe:
        port = pipe.bind_to_random_port("tcp://127.0.0.1")
        with in_process(send_zeromq, workload, port):
            return workload.measure(arrays(pipe))


def send_tcp(workload, port):
    batches = workload.batches()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        for array in batches:
            connection.sendall(array)


def through_tcp(workload):
    def arrays(connection):
        array = np.empty(workload.size, np.uint8)
        while connection.recv_into(array, workload.size, socket.MSG_WAITALL):
            yield array

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        in_process(send_tcp, workload, listener.getsockname()[1]),
        listener.accept()[0] as connection,
    ):
        return workload.measure(arrays(connection))


def through_dataloader(workload):
    import torch

    class Source(torch.utils.data.IterableDataset):
        def __iter__(self):
            return map(torch.from_numpy, workload.batches())

    loader = torch.utils.data.DataLoader(
        Source(), batch_size=None, num_workers=1, multiprocessing_context="fork"
    )
    return workload.measure(tensor.numpy() for tensor in loader)


def through_memcpy(workload):
    def arrays():
        ring = np.zeros((workload.depth, workload.size), np.uint8)
        for source, target in zip(workload.batches(), itertools.cycle(ring)):
            np.copyto(target, source)
            yield target

    return workload.measure(arrays())


def through_reverb(workload):
    command = [REVERB_PYTHON, "-m", "tests.bench.reverb_queue", workload.size, workload.seconds]
    result = subprocess.run(
        [*in_namespaces("ip link set lo up", "--net"), *map(str, command)],
        cwd=ROOT,
        env=os.environ | {"NO_GCE_CHECK": "true"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return Usage(**json.loads(result.stdout.splitlines()[-1]))
