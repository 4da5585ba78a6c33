import struct
import threading
import time
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from camera.files import png, segments
from camera.files.reader import FileRows
from inspection.records import InputError

GREY = np.random.default_rng(0).integers(0, 256, (100, 70), np.uint8)
RGB = np.repeat(GREY[..., None], 3, axis=2)
WIDE = GREY.astype(np.uint16)


def read_image(path, channels=1, bit_depth=None):
    with FileRows(path, channels, bit_depth) as rows:
        return np.array(rows.read(0, rows.height))


def tiff(data=GREY, **options):
    return lambda path: tifffile.imwrite(path, data, **options)


def picture(mode, format, data=GREY):
    return lambda path: Image.fromarray(data).convert(mode).save(path, format)


def chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def top_down_bmp(path):
    picture("L", "BMP", GREY[::-1])(path)
    data = path.read_bytes()
    path.write_bytes(data[:22] + struct.pack("<i", -100) + data[26:])


def inverted_bmp(path):
    image = Image.fromarray(255 - GREY)
    image.putpalette(np.arange(255, -1, -1, np.uint8).repeat(3).tobytes())
    image.save(path, "BMP")


@pytest.fixture(autouse=True)
def small_bands(monkeypatch):
    monkeypatch.setattr(segments, "BAND_BYTES", 1500)


FORMS = {
    "plain tiff": tiff(),
    "big-endian bigtiff": tiff(bigtiff=True, byteorder=">"),
    "lzw strips": tiff(compression="lzw", rowsperstrip=7, predictor=True),
    "16-bit lzw": tiff(WIDE * 257, compression="lzw", predictor=True, byteorder=">"),
    "rgb lzw": tiff(RGB, compression="lzw", rowsperstrip=3, predictor=True),
    "lzw with alpha": lambda path: (
        Image.fromarray(GREY).convert("RGBA").save(path, "TIFF", compression="tiff_lzw")
    ),
    "lzw tiles": tiff(compression="lzw", tile=(16, 16)),
    "deflate strips": tiff(compression="zlib", rowsperstrip=9),
    "deflate tiles": tiff(compression="zlib", tile=(32, 48)),
    "white is zero": tiff(255 - GREY, photometric="miniswhite"),
    "rgb tiff": tiff(RGB),
    "colour planes": tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "palette tiff": tiff(
        255 - GREY, colormap=np.tile(np.arange(255, -1, -1, np.uint16) * 257, (3, 1))
    ),
    "upside-down tiff": tiff(GREY[::-1, ::-1], extratags=[(274, "H", 1, 3)]),
    "16-bit tiff": tiff(WIDE * 257, byteorder=">"),
    "16-bit png": lambda path: Image.fromarray(WIDE * 257).save(path, "PNG"),
    "16-bit rgb png": lambda path: path.write_bytes(imagecodecs.png_encode(RGB * np.uint16(257))),
    "12-bit pgm": lambda path: path.write_bytes(
        b"P5 70 100 4095 " + np.rint(GREY * (4095 / 255)).astype(">u2").tobytes()
    ),
    "png": picture("L", "PNG"),
    "png with alpha": picture("LA", "PNG"),
    "rgba png": picture("RGBA", "PNG"),
    "palette png": picture("P", "PNG"),
    "bmp": picture("L", "BMP"),
    "rgb bmp": picture("RGB", "BMP"),
    "palette bmp": picture("P", "BMP"),
    "rgba bmp": picture("RGBA", "BMP"),
    "top-down bmp": top_down_bmp,
    "bmp with its own palette": inverted_bmp,
    "ppm": picture("RGB", "PPM"),
    "packbits tiff": tiff(compression="packbits"),
    "tiff with alpha": picture("LA", "TIFF"),
    "rgba tiff": picture("RGBA", "TIFF"),
    "16-bit white is zero": tiff(~(WIDE * 257), photometric="miniswhite"),
    "16-bit png with alpha": lambda path: path.write_bytes(
        imagecodecs.png_encode(np.dstack((WIDE * 257, WIDE)))
    ),
    "pgm": picture("L", "PPM"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_streams_the_same_pixels(tmp_path, form):
    path = tmp_path / "缺陷0001.JPG"
    FORMS[form](path)
    with FileRows(path) as rows:
        assert (rows.width, rows.height) == (70, 100)
        for top, bottom in [(9, 40), (30, 65), (31, 65), (90, 100)]:
            rows.release(top)
            assert np.array_equal(rows.read(top, bottom)[..., 0], GREY[top:bottom])
    assert np.array_equal(read_image(path, channels=3), RGB)


@pytest.fixture
def streamed_png(monkeypatch):
    monkeypatch.setattr(png, "BAND_BYTES", 900)


@pytest.mark.parametrize("form", [form for form in FORMS if "png" in form])
def test_a_png_gives_the_same_pixels_in_bands(tmp_path, streamed_png, form):
    test_every_form_streams_the_same_pixels(tmp_path, form)


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_packed_pixels_are_unpacked_in_bands(tmp_path, streamed_png, bits):
    image = Image.fromarray(GREY)
    (image.convert("1") if bits == 1 else image.quantize(1 << bits)).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as whole:
        assert np.array_equal(read_image(tmp_path / "a.png", 3), whole.convert("RGB"))


@pytest.mark.parametrize("bits", [2, 4])
def test_packed_greys_fill_the_whole_range(tmp_path, bits):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8 // bits, 1, bits, 0, 0, 0, 0))
    data = chunk(b"IDAT", zlib.compress(bytes([0, 0b00011011])))
    (path := tmp_path / "a.png").write_bytes(png.SIGNATURE + header + data + chunk(b"IEND"))
    assert read_image(path).ravel().tolist() == {2: [0, 85, 170, 255], 4: [17, 187]}[bits]


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8])
def test_a_black_and_white_bmp_is_streamed(tmp_path, dtype):
    image = Image.fromarray((GREY > 99).astype(dtype))
    if dtype == np.uint8:
        image.putpalette([0, 0, 0, 255, 255, 255])
    image.save(path := tmp_path / "a.bmp")
    with FileRows(path) as rows:
        assert np.array_equal(rows.read(7, 50)[..., 0], (GREY[7:50] > 99) * 255)


@pytest.mark.parametrize("options", [{"rowsperstrip": 16}, {"tile": (32, 32)}])
def test_jpeg_in_a_tiff_is_read(tmp_path, options):
    tiff(RGB, compression="jpeg", compressionargs={"level": 100}, **options)(path := tmp_path / "a")
    assert np.abs(read_image(path)[..., 0].astype(int) - GREY).max() <= 3


@pytest.mark.parametrize("form", ["png", "lzw strips", "deflate tiles"])
def test_closing_a_half_read_file_ends_its_threads(tmp_path, streamed_png, form):
    FORMS[form](path := tmp_path / "a")
    before = set(threading.enumerate())
    with FileRows(path) as rows:
        rows.read(0, 1)
        started = set(threading.enumerate()) - before
    assert started
    assert not any(thread.is_alive() for thread in started)


@pytest.mark.parametrize("form", ["lzw strips", "deflate strips"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_strip_that_is_cut_short_is_refused(tmp_path, form, kept):
    FORMS[form](path := tmp_path / "a")
    with tifffile.TiffFile(path, mode="r+") as file:
        counts = list((tag := file.pages.first.tags["StripByteCounts"]).value)
        counts[5] = int(counts[5] * kept)
        tag.overwrite(counts)
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_damage_in_a_streamed_png_is_refused(tmp_path, streamed_png):
    FORMS["png"](path := tmp_path / "a.png")
    data = path.read_bytes()
    path.write_bytes(data[:-900])
    with pytest.raises(InputError, match="truncated"):
        FileRows(path)
    path.write_bytes(data[:3000] + bytes([data[3000] ^ 1]) + data[3001:])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


@pytest.mark.parametrize(
    ("mode", "options"), [("L", {}), ("RGB", {"progressive": True}), ("CMYK", {})]
)
def test_a_jpeg_is_read_in_any_colour_space(tmp_path, mode, options):
    Image.fromarray(GREY).convert(mode).save(path := tmp_path / "a.JPEG", quality=100, **options)
    assert np.abs(read_image(path)[..., 0].astype(int) - GREY).max() <= 3


@pytest.mark.parametrize("bits", [10, 12])
def test_few_bits_in_16_may_count_from_white(tmp_path, bits):
    tiff((255 - WIDE) << bits - 8, photometric="miniswhite")(path := tmp_path / "a.tif")
    assert np.array_equal(read_image(path, bit_depth=bits)[..., 0], GREY)
    with pytest.raises(InputError, match="bit depth is unclear"):
        read_image(path)


def test_12_bits_in_16_need_their_depth(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.array([[300, 2000, 4095]], np.uint16))
    assert read_image(path, bit_depth=12).ravel().tolist() == [18, 125, 255]
    with pytest.raises(InputError, match="largest is 4095, so its bit depth is unclear"):
        read_image(path)
    with pytest.raises(InputError, match="4095 does not fit the bit depth of 10"):
        read_image(path, bit_depth=10)


def test_12_bits_in_a_colour_png_are_not_cut_to_their_high_byte(tmp_path):
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(RGB * np.uint16(16)))
    assert np.array_equal(read_image(path, bit_depth=12)[..., 0], GREY)


def test_an_exif_rotation_is_applied(tmp_path):
    pixels, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    pixels[:8, :8], exif[274] = 255, 6
    Image.fromarray(pixels).save(path := tmp_path / "a.jpg", exif=exif)
    upright = read_image(path)
    assert upright.shape == (32, 16, 1)
    assert upright[:8, 8:].min() > 250


@pytest.mark.parametrize("where", ["exif", "xmp"])
def test_a_rotation_in_a_png_is_applied(tmp_path, where):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[274] = 3
    text.add_itxt("XML:com.adobe.xmp", '<rdf:Description tiff:Orientation="3"/>')
    options = {"exif": exif} if where == "exif" else {"pnginfo": text}
    Image.fromarray(GREY[::-1, ::-1]).save(path := tmp_path / "a.png", **options)
    assert np.array_equal(read_image(path)[..., 0], GREY)


def test_a_jpeg_may_have_padding_before_its_end_mark_and_anything_after(tmp_path):
    Image.fromarray(GREY).save(path := tmp_path / "a.jpg")
    clean = read_image(path)
    path.write_bytes(path.read_bytes()[:-2] + bytes(40) + b"\xff\xd9" + b"\xff\xda" * 500)
    assert np.array_equal(read_image(path), clean)


def test_a_410_megapixel_png_is_read(tmp_path):
    Image.new("1", (16384, 25000), 1).save(path := tmp_path / "a.png", compress_level=1)
    with FileRows(path) as rows:
        assert rows.read(24_999, 25_000).min() == 255


@pytest.mark.parametrize("form", ["plain tiff", "lzw strips", "deflate tiles", "png", "bmp"])
def test_a_truncated_file_is_refused(tmp_path, form):
    FORMS[form](path := tmp_path / "a")
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="truncated"):
        FileRows(path)


def terapixel_png(path):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 10**6, 10**6, 8, 0, 0, 0, 0))
    path.write_bytes(png.SIGNATURE + header + chunk(b"IDAT"))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "not a regular file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("hello"), "not a TIFF, PNG"),
        (lambda path: path.write_bytes(b"II*\0\xff\xff\0\0"), "truncated"),
        (terapixel_png, "too large: 1000000 x 1000000"),
        (tiff(np.stack((GREY, GREY))), "several images"),
        (tiff(np.stack((GREY, GREY)), imagej=True, truncate=True), "several images"),
        (tiff(np.stack([WIDE] * 3), photometric="rgb", planarconfig="separate"), "interleaved"),
        (tiff(subfiletype=1), "only a preview"),
        (tiff(GREY.astype(np.float32)), "float32"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, write, message):
    write(path := tmp_path / "a.tif")
    with pytest.raises(InputError, match=message):
        FileRows(path)


def test_a_tiffs_palette_is_read_while_its_strips_are(tmp_path, monkeypatch):
    def seek_and_yield(*arguments, seek=tifffile.FileHandle.seek):
        position = seek(*arguments)
        time.sleep(0.005)
        return position

    colours = np.tile(np.arange(255, -1, -1, np.uint16) * 257, (3, 1))
    tiff(255 - GREY, colormap=colours, compression="lzw", rowsperstrip=4)(path := tmp_path / "a")
    with FileRows(path) as rows:
        monkeypatch.setattr(tifffile.FileHandle, "seek", seek_and_yield)
        bands = rows.read(0, 1), rows.read(1, 100)
    assert np.array_equal(np.concatenate(bands)[..., 0], GREY)


@pytest.mark.parametrize("form", ["bmp", "pgm", "png", "plain tiff", "lzw strips"])
def test_all_rows_come_from_the_file_that_was_opened(tmp_path, form):
    FORMS[form](path := tmp_path / "latest")
    with FileRows(path) as rows:
        (tmp_path / "next").write_bytes(bytes(path.stat().st_size))
        (tmp_path / "next").replace(path)
        assert np.array_equal(rows.read(0, 100)[..., 0], GREY)


@pytest.mark.parametrize(
    ("mode", "usual", "odd"),
    [
        ("L", b"JFIF\0\1", b"JFIF\0\2"),
        ("RGB", b"\xff\xdb", b"\0\0\xff\xdb"),
        ("RGB", b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00"),
        ("CMYK", b"\xff\xc4", b"\0\0\xff\xc4"),
    ],
    ids=["unknown version", "padding", "scan's range left zero", "cmyk with padding"],
)
def test_an_oddity_in_a_jpegs_header_is_harmless_and_hides_no_missing_rows(
    tmp_path, mode, usual, odd
):
    picture(mode, "JPEG")(path := tmp_path / "a")
    clean, data = read_image(path), path.read_bytes()
    assert usual in data
    path.write_bytes(data := data.replace(usual, odd, 1))
    assert np.array_equal(read_image(path), clean)
    path.write_bytes(data[:-900] + data[-2:])
    with pytest.raises(InputError, match="truncated"):
        FileRows(path)
