"""What every contender sends, and how its receiver is timed."""

import itertools
import time
from dataclasses import dataclass

import numpy as np

PAGE = 4096
POOL_BYTES = 128 << 20
WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Workload:
    size: int
    seconds: float

    def pool(self):
        """Random arrays, at least POOL_BYTES in all, so that no sender works from its cache."""
        rng = np.random.default_rng(0)
        count = -(-POOL_BYTES // self.size)
        return [np.frombuffer(bytearray(rng.bytes(self.size)), np.uint8) for _ in range(count)]

    def cycle(self, items):
        """Yields the items round and round, for the warm-up and the timed part."""
        deadline = time.perf_counter() + WARM_UP_SECONDS + self.seconds
        for item in itertools.cycle(items):
            if time.perf_counter() > deadline:
                return
            yield item

    def measure(self, arrays):
        """Reads a byte of each page of each array, and returns arrays per second."""
        count = 0
        warm_at = start = None
        for array in arrays:
            assert array.size == self.size
            array[::PAGE].tobytes()
            now = time.perf_counter()
            if start is not None:
                count += 1
            elif warm_at is None:
                warm_at = now + WARM_UP_SECONDS
            elif now >= warm_at:
                start = now
        return count / (now - start)
