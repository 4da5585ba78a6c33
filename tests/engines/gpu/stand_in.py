"""A GPU on the host. It runs the real kernels, does all work as late as CUDA may, and is strict."""

import threading
from collections import deque

import numpy as np

GUARD, GUARD_BYTES = 0xA5, 4096


class CudaError(Exception):
    pass


class Machine:
    """Outlives its devices, and keeps what a test asks about afterwards."""

    def __init__(self, kernels):
        self.kernels = kernels
        self.devices, self.misuses, self.batches = [], [], []
        self.failing = {}
        """How many of the next calls fail, by the method's name."""
        self.running = threading.Event()
        """While it is clear, the GPU makes no progress."""
        self.running.set()
        self.polled = threading.Event()
        self.mute = set()
        """Kernels that do nothing."""

    def open(self):
        self.trip("open")
        self.devices.append(Device(self))
        return self.devices[-1]

    def trip(self, name):
        if self.failing.get(name):
            self.failing[name] -= 1
            raise CudaError(f"{name}: an illegal memory access was encountered")

    def require(self, condition, misuse):
        """Noted as well as raised, because the back end recovers from whatever is raised."""
        if not condition:
            self.misuses.append(misuse)
            raise CudaError(misuse)


class Device:
    description = "stand-in"

    def __init__(self, machine):
        self.machine, self.require = machine, machine.require
        self.owner, self.closed = threading.get_ident(), False
        self.blocks, self.locked, self.streams, self.events = {}, [], {}, []
        self.most_uploads_waiting = self.uploads_waiting = self.downloaded = 0

    def call(self, name):
        self.require(threading.get_ident() == self.owner, f"{name} from another thread")
        self.require(not self.closed, f"{name} after close")
        self.machine.trip(name)

    def memory(self, pointer, size):
        for start, block in self.blocks.items():
            if start <= pointer and pointer + size <= start + len(block) - GUARD_BYTES:
                return block[pointer - start :][:size]
        return self.require(False, "access outside any allocation")

    def enqueue(self, name, stream, work):
        self.call(name)
        self.require(stream in self.streams, f"{name} on an unknown stream")
        self.streams[stream].append(work)

    def reach(self, mark):
        """Run the mark's own stream up to it, and nothing else."""
        while not mark["passed"]:
            self.streams[mark["stream"]].popleft()()

    def allocate(self, size):
        self.call("allocate")
        block = np.full(size + GUARD_BYTES + 256, GUARD, np.uint8)
        block = block[-block.ctypes.data % 256 :][: size + GUARD_BYTES]
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def page_locked(self, size):
        self.call("page_locked")
        self.locked.append(np.full(size, GUARD, np.uint8))
        return self.locked[-1]

    def stream(self):
        self.call("stream")
        self.streams[len(self.streams) + 1] = deque()
        return len(self.streams)

    def event(self):
        self.call("event")
        self.events.append(None)
        return len(self.events) - 1

    def upload(self, pointer, source, stream):
        self.require(any(source.base is x for x in self.locked), "upload from pageable memory")
        promised = source.copy()

        def copy():
            self.require(np.array_equal(source, promised), "staging changed before its upload")
            self.memory(pointer, len(source))[:] = source
            self.uploads_waiting -= 1

        self.enqueue("upload", stream, copy)
        self.uploads_waiting += 1
        self.most_uploads_waiting = max(self.most_uploads_waiting, self.uploads_waiting)

    def zero(self, pointer, size, stream):
        self.enqueue("zero", stream, lambda: self.memory(pointer, size).fill(0))

    def launch(self, kernel, threads, arguments, stream):
        packed = b"".join(argument.tobytes() for argument in arguments)

        def run():
            if kernel not in self.machine.mute:
                getattr(self.machine.kernels, f"launch_{kernel}")(threads, packed)
            intact = all((block[-GUARD_BYTES:] == GUARD).all() for block in self.blocks.values())
            self.require(intact, f"{kernel} wrote past a buffer")

        self.enqueue("launch", stream, run)

    def record(self, event, stream):
        last = self.events[event]
        self.require(last is None or last["passed"], "an event was reused before it passed")
        mark = {"stream": stream, "passed": False}
        self.enqueue("record", stream, lambda: mark.update(passed=True))
        self.events[event] = mark

    def hold(self, stream, event):
        mark = self.events[event]
        self.enqueue("hold", stream, lambda: self.reach(mark))

    def passed(self, event):
        self.call("passed")
        self.machine.polled.set()
        if self.machine.running.is_set():
            self.reach(self.events[event])
        return self.events[event]["passed"]

    def elapsed_ms(self, start, end):
        self.call("elapsed_ms")
        self.require(self.events[start]["passed"] and self.events[end]["passed"], "timed too soon")
        return 1.0

    def download(self, pointer, size):
        self.call("download")
        self.downloaded += size
        return self.memory(pointer, size).copy()

    def free_bytes(self):
        self.call("free_bytes")
        return (8 << 30) - sum(len(b) for d in self.machine.devices for b in d.blocks.values())

    def drain(self):
        self.call("drain")
        for stream in self.streams.values():
            stream.clear()

    def close(self):
        self.call("close")
        self.require(not any(self.streams.values()), "closed with work in flight")
        self.closed = True
        self.blocks.clear()


class Runner:
    """`network` takes a batch of tiles and gives the output of all of them, or of the first few."""

    def __init__(self, network, predictions, model, device):
        self.network, self.predictions, self.device = network, predictions, device
        self.tile = model.card.tile_px, model.card.tile_px, model.card.channels

    def run(self, tiles, output, count, stream):
        device = self.device
        device.require(tiles % 256 == output % 256 == 0, "unaligned tensors")
        device.machine.batches.append(count)

        def infer():
            batch = device.memory(tiles, count * np.prod(self.tile)).reshape(count, *self.tile)
            result = np.asarray(self.network(batch), np.float32).ravel().view(np.uint8)
            device.memory(output, len(result))[:] = result

        device.enqueue("run", stream, infer)

    def close(self):
        self.device.call("close the runner")
        self.device.require(not any(self.device.streams.values()), "runner closed while at work")
