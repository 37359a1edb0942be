"""PyTorch at both ends of a channel, and dumps of a running model."""

from headrace.torch._attach import Attachment, attach
from headrace.torch._data import ChannelDataset, feed

__all__ = ["Attachment", "ChannelDataset", "attach", "feed"]
