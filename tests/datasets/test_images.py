import struct
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image

from ikrt.datasets.images import find_images, image_size, read_image, resize, to_grey
from ikrt.errors import InputError
from tests.datasets.samples import write_image, write_text

GREY = np.random.default_rng(0).integers(0, 256, (12, 20), np.uint8)
GREY[0, :2] = 0, 255


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *((suffix, "L") for suffix in ("png", "pgm", "bmp", "tif")),
        *((suffix, "RGB") for suffix in ("png", "ppm", "BMP", "tiff")),
        *(("png", mode) for mode in ("RGBA", "LA", "P")),
        ("tif", "CMYK"),
    ],
)
def test_lossless_formats_give_the_same_pixels(tmp_path, suffix, mode):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(GREY).convert(mode).save(path)
    assert np.array_equal(read_image(path), GREY) and image_size(path) == (20, 12)


@given(arrays(np.uint8, (3, 5, 3)))
def test_arrays_become_grey_as_files_do(colour):
    assert np.array_equal(to_grey(colour), Image.fromarray(colour).convert("L"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation(tmp_path, suffix, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = write_image(
        tmp_path / f"a.{suffix}", GREY, exif=exif, **{"quality": 100} if suffix == "jpg" else {}
    )
    upright = np.rot90(GREY, turns)
    assert np.abs(read_image(path) - upright.astype(int)).max() <= 2
    assert image_size(path) == upright.shape[::-1]


@pytest.mark.parametrize(
    ("suffix", "deep"),
    [
        ("png", GREY.astype(np.uint16) * 257),
        ("png", GREY.astype(np.uint16) * 4 + 7000),
        ("pgm", GREY.astype(np.uint16) * 16),
        ("tif", GREY.astype(np.uint16) + 29000),
        ("tif", GREY.astype(np.float32) * 1e4 - 40),
    ],
)
def test_deep_images_are_stretched_and_never_clipped(tmp_path, suffix, deep):
    assert np.array_equal(read_image(write_image(tmp_path / f"a.{suffix}", deep)), GREY)
    assert np.array_equal(to_grey(deep), GREY)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [3, 4])
def test_deep_colour_follows_the_same_rule(tmp_path, suffix, channels):
    cv2 = pytest.importorskip("cv2")
    path = str(tmp_path / f"a.{suffix}")
    cv2.imwrite(path, np.dstack([GREY.astype(np.uint16) * 4 + 7000] * channels))
    assert np.array_equal(read_image(path), GREY)


DEEP = GREY.astype(np.uint16) * 4 + 7000


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (DEEP / 7, {}),
        (GREY.astype(np.float16), {}),
        (np.dstack([DEEP] * 3).astype(np.float32), {"photometric": "rgb"}),
        (np.stack([DEEP] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
        (65535 - DEEP, {"photometric": "miniswhite"}),
    ],
    ids=["double", "half", "float colour", "planes", "white is zero"],
)
def test_tiffs_of_scientific_software(tmp_path, samples, options):
    tifffile.imwrite(path := tmp_path / "a.tif", samples, **options)
    assert np.array_equal(read_image(path), GREY) and image_size(path) == (20, 12)


def test_deep_ppm(tmp_path):
    samples = np.dstack([DEEP] * 3).astype(">u2").tobytes()
    path = write_text(tmp_path / "a.ppm", b"P6 20 12 65535\n" + samples)
    assert np.array_equal(read_image(path), GREY)


def test_deep_grey_with_alpha(tmp_path):
    rows = np.dstack([DEEP, np.full_like(DEEP, 65535)]).astype(">u2")
    chunks = [
        b"IHDR" + struct.pack(">II5B", 20, 12, 16, 4, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    png = b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    assert np.array_equal(
        read_image(write_text(tmp_path / "a.png", b"\x89PNG\r\n\x1a\n" + png)), GREY
    )


def test_flat_and_invalid_deep_images():
    assert not to_grey(np.full((2, 2), 500, np.uint16)).any()
    with pytest.raises(InputError, match="NaN"):
        to_grey(np.array([[0, np.nan]]))


@pytest.mark.parametrize("header", [b"P5\n2 2\n255\n", b"P5 # camera\n2 2 255\n"])
def test_pgm_whose_first_pixels_are_whitespace(tmp_path, header):
    path = write_text(tmp_path / "a.pgm", header + b"\n \t7 and more")
    assert read_image(path).tolist() == [[10, 32], [9, 55]]


@pytest.mark.parametrize("suffix", ["png", "jpg", "pgm", "bmp", "tif"])
@pytest.mark.parametrize("share", [0, 0.05, 0.7])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_image_is_named(tmp_path, suffix, share):
    path = write_image(tmp_path / f"cut.{suffix}", GREY)
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=rf"cut\.{suffix} is damaged"):
        read_image(path)


@pytest.mark.parametrize("side", [9000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    content = bytearray(write_image(tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(InputError, match="limit of 80,000,000 pixels"):
        read_image(write_text(tmp_path / "a.png", bytes(content)))


def test_shrinking_averages():
    stripes = np.tile(np.uint8([0, 200]), (8, 20))
    assert np.abs(resize(stripes, (5, 2)).astype(int) - 100).max() <= 5


def test_finding_images(tmp_path):
    names = ["2.PNG", "10.jpg", "sub/1.pgm"]
    for name in [*names, "Thumbs.db", "._2.PNG", "__MACOSX/a.png", "notes.txt"]:
        write_text(tmp_path / name, "")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in names]
    with pytest.raises(InputError, match="no such file"):
        find_images([tmp_path / "gone.png"])


def test_odd_real_files(data_dir):
    folder = data_dir / "samples/images"
    crop = folder / "first-pixel-is-whitespace.pgm"
    assert read_image(crop).tobytes() == crop.read_bytes()[-18 * 36 :]
    assert read_image(folder / "comment-and-trailing-bytes.pgm").shape == (280, 640)
    assert read_image(folder / "rgba-small-zlib-window.png").shape == (160, 96)
