# Pushes and pops with generated stubs alone. From the repository's root:
#   python -m grpc_tools.protoc -Iproto --python_out=. --grpc_python_out=. proto/headrace/v1/*.proto
#   PYTHONPATH=. python examples/stock_client.py HOST:PORT
import queue
import sys

import grpc
from headrace.v1 import channel_pb2 as pb
from headrace.v1 import channel_pb2_grpc, tensor_pb2

stub = channel_pb2_grpc.ChannelServiceStub(grpc.insecure_channel(sys.argv[1]))
stub.CreateChannel(pb.CreateChannelRequest(name="stock"))

spec = tensor_pb2.TensorSpec(name="x", dtype="DTYPE_UINT8", shape=[2, 3], size_bytes=6)
pushes = [pb.PushRequest(attach={"channel": "stock"})]
pushes += [pb.PushRequest(batches=[{"header": {"tensors": [spec]}}], data=b"abcdef")] * 2
print(
    "accepted", list(stub.Push(iter([*pushes, pb.PushRequest(finish=True)])))[-1].accepted_batches
)

requests: queue.Queue[pb.PopRequest] = queue.Queue()
requests.put(pb.PopRequest(attach={"channel": "stock"}))
deliveries, data = [], b""
for response in stub.Pop(iter(requests.get, None)):
    deliveries += response.deliveries
    data += response.data
    if any(delivery.end_of_data for delivery in response.deliveries):
        requests.put(pb.PopRequest(acknowledged=len(deliveries), leave=True))
print("popped", [list(d.header.tensors[0].shape) for d in deliveries[:-1]], data)
