"""Each function receives a workload from a sender process, and returns batches per second."""

import contextlib
import multiprocessing
import socket

import numpy as np

CHANNEL_BYTES = 256 << 20
# ZeroMQ's default queue, which small batches also get from Headrace.
SMALL_QUEUE = 1000


@contextlib.contextmanager
def sender(function, *args):
    process = multiprocessing.get_context("spawn").Process(target=function, args=args, daemon=True)
    process.start()
    yield
    process.join()
    assert process.exitcode == 0


def send_headrace(workload, address, transport, copy):
    import headrace

    batches = [{"x": array} for array in workload.pool()]
    with headrace.connect(address).producer("bench", transport=transport) as producer:
        for batch in workload.cycle(batches):
            producer.push(batch, copy=copy)


def through_headrace(workload, transport, copy, default_capacity=False):
    import headrace

    deep = workload.size < 64 << 10 and not default_capacity
    with headrace.serve() as client:
        client.create_channel("bench", **({"capacity": SMALL_QUEUE} if deep else {}))
        with (
            sender(send_headrace, workload, client.address, transport, copy),
            client.consumer("bench", transport="shm") as consumer,
        ):
            return workload.measure(batch["x"] for batch in consumer)


def send_flight(workload, port):
    import pyarrow as pa
    from pyarrow import flight

    batches = [pa.record_batch([pa.array(array)], names=["x"]) for array in workload.pool()]
    client = flight.connect(f"grpc://127.0.0.1:{port}")
    writer, _ = client.do_put(flight.FlightDescriptor.for_path("bench"), batches[0].schema)
    with writer:
        for batch in workload.cycle(batches):
            writer.write_batch(batch)


def through_flight(workload):
    from pyarrow import flight

    class Receiver(flight.FlightServerBase):
        def do_put(self, context, descriptor, reader, writer):
            self.rate = workload.measure(chunk.data.column(0).to_numpy() for chunk in reader)

    with Receiver("grpc://127.0.0.1:0") as server:
        with sender(send_flight, workload, server.port):
            pass
        return server.rate


def zeromq_socket(workload, kind):
    import zmq

    result = zmq.Context.instance().socket(kind)
    result.set_hwm(min(SMALL_QUEUE, CHANNEL_BYTES // 2 // workload.size))
    return result


def send_zeromq(workload, port):
    import zmq

    pool = workload.pool()
    with zeromq_socket(workload, zmq.PUSH) as pipe:
        pipe.connect(f"tcp://127.0.0.1:{port}")
        for array in workload.cycle(pool):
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
        with sender(send_zeromq, workload, port):
            return workload.measure(arrays(pipe))


def send_tcp(workload, port):
    pool = workload.pool()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        for array in workload.cycle(pool):
            connection.sendall(array)


def through_tcp(workload):
    def arrays(connection):
        array = np.empty(workload.size, np.uint8)
        while connection.recv_into(array, workload.size, socket.MSG_WAITALL):
            yield array

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        sender(send_tcp, workload, listener.getsockname()[1]),
        listener.accept()[0] as connection,
    ):
        return workload.measure(arrays(connection))


def through_dataloader(workload):
    import torch

    class Source(torch.utils.data.IterableDataset):
        def __iter__(self):
            return map(torch.from_numpy, workload.cycle(workload.pool()))

    loader = torch.utils.data.DataLoader(
        Source(), batch_size=None, num_workers=1, multiprocessing_context="fork"
    )
    return workload.measure(tensor.numpy() for tensor in loader)
