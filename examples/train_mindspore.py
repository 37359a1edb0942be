"""The demo's job in MindSpore."""

import math

import fashion_mnist
import mindspore
import numpy as np
from mindspore import nn
from pipeline import CHANNEL, fashion_mnist_feed
from producer import BATCH_SIZE

from headrace.mindspore import ChannelSource

EPOCHS = 2


def main() -> None:
    mindspore.set_seed(0)
    # What MindSpore reads ahead is unacknowledged, and must fit in the channel.
    mindspore.dataset.config.set_prefetch_size(4)
    network = nn.SequentialCell(nn.Flatten(), nn.Dense(784, 128), nn.ReLU(), nn.Dense(128, 10))
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    model = mindspore.Model(network, loss, nn.Adam(network.trainable_params()))
    steps = math.ceil(fashion_mnist.TRAINING_IMAGES / BATCH_SIZE)
    with (
        fashion_mnist_feed(EPOCHS) as client,
        ChannelSource(client, CHANNEL, ["image", "label"], steps, auto_ack=False) as source,
    ):
        dataset = mindspore.dataset.GeneratorDataset(source, source.column_names, shuffle=False)
        acknowledge = mindspore.train.LambdaCallback(on_train_step_end=lambda _: source.trained())
        model.train(EPOCHS, dataset, callbacks=acknowledge)

    images, labels = fashion_mnist.load("t10k")
    scores = network(mindspore.Tensor(images / np.float32(255))).asnumpy()
    print(f"Test accuracy: {np.mean(scores.argmax(axis=1) == labels):.1%}")


if __name__ == "__main__":
    main()
