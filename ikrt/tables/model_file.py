"""The host's model file: an uncompressed zip of model.json, the blob, and .npy arrays."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ikrt.atomic import StrPath
from ikrt.errors import BlobError, InputError
from ikrt.tables.encoder import SEGMENTS, Encoder, Kind
from ikrt.tables.fixed_model import FixedModel
from ikrt.tables.float_model import FloatModel

FORMAT = "ikrt model"
VERSION = 1
MAX_FILE_BYTES = 1 << 30
MAX_JSON_BYTES = 1 << 26
ZIP_MAGIC = b"PK"
CURVE_SAMPLES = (17, 33, 65, 129, 257)


class Contents(NamedTuple):
    """What a file holds. A bare blob has only the first."""

    blob: bytes
    float_model: FloatModel | None = None
    classes: NDArray[Any] | None = None
    feature_names: list[str] | None = None
    provenance: dict[str, Any] | None = None


def pack(contents: Contents) -> bytes:
    """The file's bytes. They hold no date and no trace of the platform or of a zlib version."""
    model = contents.float_model
    header = {
        "format": FORMAT,
        "version": VERSION,
        "classes": None if contents.classes is None else _describe_labels(contents.classes),
        "feature_names": contents.feature_names,
        "float_model": model
        and {"n_inputs": int(model.n_inputs), "non_negative": bool(model.non_negative)},
        "provenance": contents.provenance,
    }
    members = {"model.json": _to_json(header), "model.bin": contents.blob}
    if model is not None:
        encoder = model.encoder
        members |= {
            "columns.npy": _to_npy(model.columns, "<i4"),
            "kinds.npy": _to_npy(encoder.kinds, "u1"),
            "knots.npy": _to_npy(encoder.knots[encoder.kinds != Kind.IDENTITY], "<f4"),
            "open_ends.npy": _to_npy(model.open_ends, "?"),
            "curves.npy": _to_npy(model.curves, "<f8"),
            "bias.npy": _to_npy(model.bias, "<f8"),
        }
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, content)
    if file.tell() > MAX_FILE_BYTES or len(members["model.json"]) > MAX_JSON_BYTES:
        raise InputError(f"the model is too large for a model file: {file.tell():,} bytes")
    return file.getvalue()


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put the file's name before what is wrong with it."""
    try:
        yield
    except BlobError as error:
        raise BlobError(f"{os.fspath(path)}: {error}") from error


def read(path: StrPath) -> bytes:
    """The bytes of a model file or a blob, unless there are too many."""
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            raise BlobError(f"{size:,} bytes, and a model has at most {MAX_FILE_BYTES:,}")
        return file.read(size or MAX_JSON_BYTES)  # a pipe has no size


def unpack(content: bytes) -> Contents:
    """Take a file's bytes apart. Whatever isn't a zip is left to the blob's loader."""
    if not content.startswith(ZIP_MAGIC):
        return Contents(content)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _unpack_archive(archive)
    except BlobError:
        raise
    except Exception as error:  # zipfile, json and numpy raise a dozen types between them
        raise BlobError(f"a damaged or truncated model file ({error})") from error


def check_agreement(contents: Contents, fixed: FixedModel) -> None:
    """Refuse a file whose parts belong to different models."""
    model, classes, names = contents.float_model, contents.classes, contents.feature_names
    agrees = {
        "labels": classes is None or classes.shape == (max(len(fixed.bias), 2),),
        "column names": names is None or len(names) == fixed.n_inputs,
        "float curves": model is None
        or (
            model.n_inputs == fixed.n_inputs
            and np.array_equal(model.columns, fixed.columns)
            and model.curves.shape[:2] == fixed.tables.shape[:2]
        ),
    }
    for part, agreed in agrees.items():
        if not agreed:
            raise BlobError(f"a damaged model file (its {part} don't match its tables)")


def _unpack_archive(archive: zipfile.ZipFile) -> Contents:
    if "model.json" not in archive.namelist():
        raise BlobError("a zip archive, but not a model file: it has no model.json")
    unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > MAX_FILE_BYTES or archive.getinfo("model.json").file_size > MAX_JSON_BYTES:
        raise BlobError(f"it would unpack to {unpacked:,} bytes, more than a model may have")
    header = json.loads(_member(archive, "model.json"))
    if header["format"] != FORMAT:
        raise BlobError("a zip archive, but not an ikrt model file")
    if header["version"] > VERSION:
        raise BlobError(
            f"model file version {header['version']}, and this ikrt reads up to {VERSION}: "
            "upgrade ikrt"
        )
    labels, names = header["classes"], header["feature_names"]
    return Contents(
        _member(archive, "model.bin"),
        _read_float_model(archive, **header["float_model"]) if header["float_model"] else None,
        None if labels is None else _read_labels(**labels),
        None if names is None else list(names),
        dict(header["provenance"] or {}),
    )


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member, read no further than its stated size even if the file was zipped anew."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size + 1)


def _read_float_model(archive: zipfile.ZipFile, n_inputs: int, non_negative: bool) -> FloatModel:
    def array(name: str, dtype: str) -> NDArray[Any]:
        return _from_npy(_member(archive, f"{name}.npy"), dtype)

    kinds, curves, bias = array("kinds", "u1"), array("curves", "<f8"), array("bias", "<f8")
    outputs, features, samples = curves.shape
    if samples not in CURVE_SAMPLES or bias.shape != (outputs,) or kinds.shape != (features,):
        raise ValueError("the float model's arrays disagree in shape")
    knots = Encoder.identity(features).knots
    knots[kinds != Kind.IDENTITY] = array("knots", "<f4").reshape(-1, SEGMENTS + 1)
    finite = all(np.isfinite(values).all() for values in (curves, bias, knots))
    if not finite or (kinds > max(Kind)).any() or (knots[:, 1:] < knots[:, :-1]).any():
        raise ValueError("the float model holds invalid values")
    open_ends = array("open_ends", "?").reshape(features, 2)
    columns, encoder = array("columns", "<i4"), Encoder(kinds, knots)
    return FloatModel(int(n_inputs), columns, encoder, curves, bias, open_ends, bool(non_negative))


def _to_npy(array: NDArray[Any], dtype: str) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, np.ascontiguousarray(array, dtype), (1, 0), allow_pickle=False)
    return file.getvalue()


def _from_npy(content: bytes, dtype: str) -> NDArray[Any]:
    """Unlike numpy.load, this never allocates what the header claims."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, fortran_order, stored = np.lib.format.read_array_header_1_0(file)
    if fortran_order or stored != dtype:
        raise ValueError(f"an array holds {stored}, not {np.dtype(dtype)} in C order")
    values = np.frombuffer(content, dtype, offset=file.tell()).reshape(shape)
    return values.astype(stored.newbyteorder("="))


def _describe_labels(classes: NDArray[Any]) -> dict[str, Any]:
    if classes.dtype.kind not in "biufUTO":
        raise InputError(f"labels must be numbers or text to be saved, not {classes.dtype}")
    name = "str" if classes.dtype.kind in "UT" else classes.dtype.name
    return {"dtype": name, "labels": classes.tolist()}


def _read_labels(dtype: str, labels: list[Any]) -> NDArray[Any]:
    longest = max(len(str(label)) for label in labels)
    if dtype != "str" and np.dtype(dtype).kind not in "biufO":
        raise ValueError(f"labels of type {dtype}")
    if len(labels) * longest > MAX_JSON_BYTES:
        raise ValueError("the labels are too long")
    return np.array(labels, dtype)


def _to_json(header: dict[str, Any]) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        raise InputError(f"labels and provenance must suit JSON, and {value!r} doesn't")

    return json.dumps(header, default=plain, indent=1).encode()
