"""Buffers through Harvesters, from the test producer and from MVTec's viky."""

import signal
import tracemalloc
from pathlib import Path

import genicam
import numpy as np
import pytest

from camera.flat_field import FlatField
from camera.genicam.buffers import buffers_between
from camera.genicam.faults import CameraError
from camera.genicam.formats import FORMATS
from camera.genicam.grab import grab
from camera.genicam.settings import Connection, GenICamCamera
from camera.genicam.source import GenICamSource
from camera.genicam.stream import open_stream
from tests.camera.feeding import PATIENCE_S, running

VIKY = Path(genicam.__file__).with_name("viky.cti")
PIXELS = np.random.default_rng(0).integers(0, 256, (250, 64), np.uint8)


def on_the_wire(name):
    """PIXELS with random low bits below them, packed as the standards describe."""
    bits = int(name.strip("MonPpacked"))
    low = np.random.default_rng(1).integers(0, 1 << bits - 8, PIXELS.shape)
    samples = PIXELS.astype(int) << bits - 8 | low
    if name.endswith("Packed"):
        triples = PIXELS[:, ::2], low[:, ::2] | low[:, 1::2] << 4, PIXELS[:, 1::2]
        return np.stack(triples, axis=2).astype(np.uint8).reshape(len(PIXELS), -1)
    stream = samples[..., None] >> np.arange(bits if name.endswith(("p", "8")) else 16) & 1
    return np.packbits(stream.reshape(len(PIXELS), -1), axis=1, bitorder="little")


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_its_highest_eight_bits_from_padded_rows(replay, name):
    replay.scan(replay.load(on_the_wire(name)))
    camera = replay.settings(64, 250, {"Height": 100, "PixelFormat": name, "RowPadding": 3})
    assert np.array_equal(grab(camera, 250, PATIENCE_S), PIXELS)


@pytest.mark.parametrize("mark", ["DeliveredHeight", "SizeFilled", "Height"])
def test_a_short_buffer_gives_only_its_own_rows_however_it_is_marked(replay, mark):
    frame = replay.load(PIXELS)
    replay.scan(frame)
    replay.scan(frame)
    camera = replay.settings(64, 250, {"Height": 100, "ShortBufferMark": mark})
    assert np.array_equal(grab(camera, 500, PATIENCE_S), np.vstack([PIXELS, PIXELS]))


def test_buffers_that_are_used_again_give_new_rows_across_the_wrap_of_frame_ids(replay):
    pixels = np.tile(PIXELS, 256)
    replay.scan(replay.load(pixels))
    camera = replay.settings(16384, 250, {"Height": 16, "FirstFrameId": 65530})
    assert np.array_equal(grab(camera, 250, PATIENCE_S), pixels)


@pytest.mark.parametrize(
    ("last", "now", "missing"),
    [(7, 8, 0), (7, 10, 2), (65535, 0, 0), (65535, 1, 0), (65534, 2, 2), (65535, 65536, 0)],
)
def test_missing_buffers_are_counted_from_frame_ids(last, now, missing):
    assert buffers_between(last, now) == missing


@pytest.mark.parametrize(("last", "now"), [(900, 1), (70_000, 1), (1, 900)])
def test_frame_ids_that_leap_cannot_be_counted(last, now):
    with pytest.raises(CameraError, match=f"from {last} to {now}"):
        buffers_between(last, now)


def test_a_producer_without_frame_ids_is_refused_unless_that_is_accepted(replay):
    frame, features = replay.load(PIXELS), {"Height": 100, "FirstFrameId": 0}
    replay.scan(frame)
    with pytest.raises(CameraError, match="check_frame_ids = false"):
        grab(replay.settings(64, 250, features), 250, PATIENCE_S)
    replay.scan(frame)
    camera = replay.settings(64, 250, features, check_frame_ids=False)
    assert np.array_equal(grab(camera, 250, PATIENCE_S), PIXELS)


def test_rows_that_come_faster_than_buffers_are_freed_are_an_underrun(replay):
    replay.scan(replay.load(np.tile(PIXELS, 256)), start_s=0.001)
    camera = replay.settings(16384, 250, {"Height": 16, "LineRate": 48_000})
    with pytest.raises(CameraError, match="no free buffer"):
        grab(camera, 250, PATIENCE_S)


def test_the_flat_field_is_applied(replay, tmp_path):
    flat = tmp_path / "flat.json"
    flat.write_text(FlatField(dark=[10] * 64, gain=[2] * 64).model_dump_json())
    replay.scan(replay.load(np.full((50, 64), 70, np.uint8)))
    assert (grab(replay.settings(64, 50, flat_field=flat), 50, PATIENCE_S) == 120).all()


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ({"Hieght": 1}, "no feature Hieght; did you mean Height.*offers AcquisitionMode, "),
        ({"TriggerSource": "Line9"}, "'Line9' is refused; it takes one of Line0, Software$"),
        ({"Width": 99_999}, "a whole number from 4 to 16384 in steps of 2"),
        ({"Width": 64.5}, "a whole number from 4"),
        ({"Width": None}, "Width is refused"),
        ({"TriggerSoftware": 1}, "no value, being a command"),
        ({"SensorWidth": 8192}, "read-only, or locked"),
        ({"PixelFormat": "RGB8"}, "PixelFormat is RGB8; set it to one of Mono8, Mono10"),
        ({"Width": 66, "PixelFormat": "Mono10p"}, "multiple of 4"),
        ({"Height": 0}, "Width x Height is 64 x 0"),
    ],
)
def test_a_wrong_feature_is_refused_with_what_the_camera_offers(replay, features, words):
    with pytest.raises(CameraError, match=words), open_stream(replay.settings(64, 1, features)):
        pass


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"cti": "absent.cti"}, "absent.cti does not exist"),
        ({"cti": __file__}, "cannot be loaded as a GenTL producer"),
        ({"device": "9"}, "no cameras are called '9'; viky.cti offers .*VikyTL_DEV_blue"),
        ({"heartbeat": "AcquisitionStart"}, "the heartbeat AcquisitionStart cannot be read"),
        ({"features": [{"name": "StreamID", "value": ""}]}, "the stream module has one"),
    ],
)
def test_a_wrong_connection_is_refused(keys, words):
    with pytest.raises(CameraError, match=words), open_stream(Connection(**{"cti": VIKY} | keys)):
        pass


def test_buffers_keep_to_buffer_mb_though_the_payload_is_larger_than_the_pixels():
    """viky asks for 10 MB for each image of 0.16 MB."""
    tracemalloc.start()
    try:
        grab(Connection(cti=VIKY, buffer_mb=64), 1, PATIENCE_S)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 50 < peak >> 20 <= 64


def test_opening_a_camera_leaves_ctrl_c_alone():
    before = signal.getsignal(signal.SIGINT)
    with open_stream(Connection(cti=VIKY)):
        assert signal.getsignal(signal.SIGINT) is before


def test_viky_delivers_its_ball_to_a_feed_with_features_written_in_order():
    features = [
        {"name": "Width", "value": 200},
        {"name": "Width", "value": 320},
        {"name": "Height", "value": 120},
        {"name": "AcquisitionFrameRate", "value": 10},
        {"name": "ChunkModeActive", "value": True},
        {"module": "stream", "name": "StreamBufferHandlingMode", "value": "OldestFirst"},
    ]
    keys = {"columns": 320, "rows": 240, "buffer_mb": 320, "stall_s": 60, "hang_s": 60}
    camera = GenICamCamera(kind="genicam", cti=VIKY, device="1", features=features, **keys)
    with running(GenICamSource(camera)) as feed:
        assert feed.first_report(PATIENCE_S) is None
        frames = feed.next_panel(PATIENCE_S).read(0, 240).reshape(2, 120, 320)
        assert +feed.faults == {}
    for frame in frames:
        rows, columns = np.nonzero(frame != np.median(frame))
        assert 10 < np.ptp(rows) == np.ptp(columns) < 50
