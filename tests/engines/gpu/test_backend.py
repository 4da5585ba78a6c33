"""The pipeline and the kernels, on a toy network whose output shows the pixels that it got."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial

import numpy as np
import pytest
from PIL import Image

from engines.backends.protocol import BackendError, BackendLostError, Request, select_candidates
from engines.card import KnownAnswer
from engines.gpu.backend import GpuBackend
from engines.gpu.lanes import Setup
from engines.model import KNOWN_TILE, Model
from tests.engines.gpu.stand_in import Runner

HALF = Request(0.5, None, 1)
ALL = Request(0, None, 1)


def toy(tiles):
    """A prediction for each byte: its place as a box, a score of (level + 1) / 256, its channel."""
    y, x, channel = np.indices(tiles.shape[1:])
    fields = np.broadcast_arrays(x, y, x + 1, y + 1, (tiles + 1.0) / 256, channel)
    return np.stack(fields, axis=-1).reshape(len(tiles), -1, 6).astype(np.float32)


def spot(x, y=5, width=32):
    band = np.zeros((32, width, 1), np.uint8)
    band[y, x] = 255
    return band


def found(futures):
    return [future.result(20).candidates.tolist() for future in futures]


@pytest.fixture
def gpu(machine, model, tmp_path):
    """Opens a back end. It runs `machine.network`, which a test may change afterwards."""
    machine.network = toy

    def open_backend(tile_px=32, channels=1, **settings):
        Image.fromarray(spot(9).repeat(channels, 2).squeeze()).save(tmp_path / KNOWN_TILE)
        known = KnownAnswer(screen_score=1, score=1, box_xyxy=(9, 5, 10, 6))
        changes = {"tile_px": tile_px, "channels": channels, "known_answer": known}
        small = Model(tmp_path, model.card.model_copy(update=changes))
        runner = partial(Runner, lambda tiles: machine.network(tiles), tile_px**2 * channels)
        backend = GpuBackend(Setup("stand-in", small, machine.open, runner, **settings))
        machine.batches.clear()
        return opened.enter_context(closing(backend))

    with ExitStack() as opened:
        yield open_backend
        machine.running.set()


def stall(machine, backend):
    """Stop the GPU with one batch on it, so that all later work waits in the queue."""
    machine.running.clear()
    machine.polled.clear()
    futures = backend.scan(spot(0), [0], HALF)
    assert machine.polled.wait(20)
    return futures


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("rows", "width", "lefts"),
    [(32, 32, [0]), (32, 101, [0, 27, 54, 69]), (7, 13, [0]), (31, 90, [3, 35, 67])],
)
def test_tiles_are_numpys_and_candidates_are_the_cpus(gpu, rows, width, lefts, channels):
    frame = np.random.default_rng(0).integers(0, 256, (rows, width + 9, channels), np.uint8)
    band = frame[:, 4:-5]
    padded = np.pad(band, ((0, 32 - rows), (0, 32), (0, 0)))
    outputs = toy(np.stack([padded[:, left : left + 32] for left in lefts]))
    backend = gpu(channels=channels)
    for request in (ALL, HALF):
        expected = [select_candidates(o, request.least_score).candidates.tolist() for o in outputs]
        assert found(backend.scan(band, lefts, request)) == expected


def test_a_grey_band_reaches_a_colour_model_on_every_channel(gpu):
    assert found(gpu(channels=3).scan(spot(2), [0], HALF)) == [
        [[2, 5, 3, 6, 1, 0], [2, 5, 3, 6, 1, 1], [2, 5, 3, 6, 1, 2]]
    ]


def test_a_wide_band_goes_in_batches_and_each_slot_keeps_its_own_defect(gpu, machine):
    band = np.hstack([spot(slot % 32, slot // 32) for slot in range(70)])
    answers = found(gpu().scan(band, range(0, 70 * 32, 32), HALF))
    assert [[box[:2] for box in tile] for tile in answers] == [
        [[slot % 32, slot // 32]] for slot in range(70)
    ]
    assert machine.batches == [32, 32, 6]


def test_only_candidates_come_back(gpu, machine):
    backend, (device,) = gpu(), machine.devices
    device.downloaded = 0
    assert found(backend.scan(spot(40, width=64), [0, 32], HALF)) == [[], [[8, 5, 9, 6, 1, 0]]]
    assert device.downloaded == 4 + 3 * 28


def test_batches_overlap_and_reuse_their_buffers(gpu, machine):
    backend, (device,) = gpu(), machine.devices
    free_blocks = len(device.blocks)
    stall(machine, backend)
    futures = [backend.scan(spot(x), [0], HALF)[0] for x in range(20)]
    machine.running.set()
    assert found(futures) == [[[x, 5, x + 1, 6, 1, 0]] for x in range(20)]
    assert (device.most_uploads_waiting, len(device.blocks)) == (3, free_blocks)


def test_many_threads_may_scan_at_once(gpu):
    backend = gpu()
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda x: found(backend.scan(spot(x), [0], HALF)), range(32))
    assert list(answers) == [[[[x, 5, x + 1, 6, 1, 0]]] for x in range(32)]


def test_a_lower_rank_goes_first(gpu, machine):
    backend = gpu()
    stall(machine, backend)
    futures = []
    for rank, count in ((3, 2), (1, 3), (3, 4), (1, 5)):
        futures += backend.scan(spot(0, width=160), range(count), Request(0.5, None, rank))
    machine.running.set()
    found(futures)
    assert machine.batches == [1, 3, 5, 2, 4]


def test_cancelled_tiles_never_reach_the_gpu(gpu, machine):
    backend = gpu()
    (running,) = stall(machine, backend)
    dropped = backend.scan(spot(0, width=96), [0, 32, 64], HALF)
    partly = backend.scan(spot(70, width=96), [0, 32, 64], HALF)
    assert [f.cancel() for f in (running, *dropped, partly[0])] == [False, True, True, True, True]
    machine.running.set()
    assert found(partly[1:]) == [[], [[6, 5, 7, 6, 1, 0]]]
    assert machine.batches == [1, 2]
    assert not wait(dropped, 20).not_done


def test_an_overflowing_tile_is_flagged_and_keeps_its_best(gpu):
    band = np.full((96, 96, 1), 200, np.uint8)
    band[95, 95] = 255
    candidates, overflowed = gpu(tile_px=96).scan(band, [0], HALF)[0].result()
    assert (len(candidates), overflowed) == (8192, True)
    assert candidates[[0, 1, -1], :2].tolist() == [[95, 95], [0, 0], [30, 85]]


@pytest.mark.parametrize("least_score", [0.5, 2])
@pytest.mark.parametrize(
    ("field", "value"),
    [(4, np.nan), (4, 0), (4, -0.1), (4, 1.5), (4, np.inf), (0, np.inf), (3, np.nan), (5, -np.inf)],
)
def test_one_unsound_value_fails_its_tile_alone(gpu, machine, field, value, least_score):
    def spoilt(tiles):
        output = toy(tiles)
        output[1, 700, field] = value
        return output

    backend, machine.network = gpu(), spoilt
    first, second = backend.scan(spot(3, width=64), [0, 32], Request(least_score, None, 1))
    assert first.exception() is None
    with pytest.raises(BackendError, match=r"the detector gave .* not finite"):
        second.result()


def test_a_runner_that_fills_only_the_first_slot_cannot_pass_off_old_output(gpu, machine):
    backend, band = gpu(), spot(3, width=64)
    assert found(backend.scan(band, [0, 32], HALF))[1] == []
    machine.network = lambda tiles: toy(tiles[:1])
    with pytest.raises(BackendError, match="scores that are zero"):
        found(backend.scan(band, [0, 32], HALF))


def test_a_kernel_that_does_not_run_is_not_a_clean_tile(gpu, machine):
    backend = gpu()
    machine.mute.add("keep_candidates")
    with pytest.raises(BackendError, match="does not account for every tile"):
        found(backend.scan(spot(3), [0], HALF))


@pytest.mark.parametrize("call", ["upload", "launch", "run", "passed", "download"])
def test_after_a_cuda_error_the_gpu_is_opened_afresh(gpu, machine, call):
    backend = gpu()
    machine.failing[call] = 1
    with pytest.raises(BackendError, match=f"the GPU failed under stand-in: {call}: an illegal"):
        found(backend.scan(spot(3), [0], HALF))
    assert found(backend.scan(spot(4), [0], HALF)) == [[[4, 5, 5, 6, 1, 0]]]
    assert [device.closed for device in machine.devices] == [True, False]


def test_an_error_that_stays_fails_all_work_for_good(gpu, machine):
    backend = gpu()
    futures = stall(machine, backend) + backend.scan(spot(3), [0], HALF)
    machine.failing |= {"open": 1, "passed": 1}
    assert [type(future.exception(20)) for future in futures] == [BackendError, BackendLostError]
    with pytest.raises(BackendLostError, match="did not recover from an error: open"):
        backend.scan(spot(3), [0], HALF)


def test_a_gpu_that_comes_back_with_wrong_answers_is_lost(gpu, machine):
    backend = gpu()
    futures = stall(machine, backend) + backend.scan(spot(3), [0], HALF)
    machine.network, machine.failing["download"] = lambda tiles: toy(tiles * 0), 1
    machine.running.set()
    assert "failed the start-up test" in str(futures[1].exception(20))


def test_a_hung_gpu_is_lost(gpu, machine):
    backend = gpu(patience_s=0.5)
    machine.running.clear()
    with pytest.raises(BackendError, match=r"no answer within 0\.5 s"):
        found(backend.scan(spot(3), [0], HALF))
    with pytest.raises(BackendLostError):
        backend.scan(spot(3), [0], HALF)


@pytest.mark.parametrize("call", ["open", "allocate", "page_locked", "run"])
def test_a_gpu_that_does_not_open_is_an_error_and_leaves_nothing_behind(gpu, machine, call):
    machine.failing[call] = 1
    with pytest.raises(BackendError, match=f"^{call}: an illegal"):
        gpu()


def test_closing_finishes_what_runs_and_fails_what_waits(gpu, machine):
    backend = gpu()
    running, (waiting,) = stall(machine, backend), backend.scan(spot(3), [0], HALF)
    waiting.add_done_callback(lambda _: machine.running.set())
    backend.close()
    assert found(running) == [[[0, 5, 1, 6, 1, 0]]]
    assert str(waiting.exception()) == "stand-in is closed"
