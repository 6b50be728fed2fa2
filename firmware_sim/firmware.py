"""An exported model, built for a board, and what the host says that it must answer.

An answer is a row of int32: a classifier's status, label and scores, or a detector's status, count
and boxes.
"""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError
from ikrt.export import write_c
from ikrt.firmware_sim.board import Board
from ikrt.firmware_sim.emulator import Emulator, Run
from ikrt.firmware_sim.image import Image
from ikrt.firmware_sim.toolchain import TEMPLATES, Files, link
from ikrt.runtime.frames import FrameScanner, Search
from ikrt.tables.model import Model
from ikrt.tables.model_inputs import as_crops, as_rows, used_columns

BOXES = 64  # the room that the harness gives a detector
INPUT_SUFFIXES = {"float32": "", "int32": "_i32", "uint8": "_u8"}
STATUS, LABEL, COUNT, FIRST_VALUE = 0, 1, 1, 2  # columns of an answer


@dataclass(frozen=True)
class Firmware:
    model: Model
    image: Image
    input_type: str
    search: Search | None  # a detector's

    def run(self, inputs: NDArray[Any], **watch: bool) -> Run:
        """Decide on each input, from raw values. `watch` is as for Emulator."""
        words = FIRST_VALUE + (5 * BOXES if self.search else len(self.model.fixed.bias))
        emulator = Emulator(self.image, inputs[0].nbytes, 4 * words, **watch)
        size = (inputs.shape[2], inputs.shape[1]) if self.search else (0, 0)
        return emulator.run("sim_decide", inputs, self._limit(size), size)

    def run_tables(self, codes: NDArray[Any], **watch: bool) -> Run:
        """Score ready codes. The outputs are a status and the scores."""
        codes = codes if codes.size else np.zeros((len(codes), 1), codes.dtype)
        emulator = Emulator(self.image, codes[0].nbytes, 4 + self.model.fixed.bias.nbytes, **watch)
        return emulator.run("sim_score_codes", codes, self._limit((0, 0)))

    def expected(self, inputs: NDArray[Any]) -> NDArray[np.int32]:
        """The host runtime's answers."""
        model = self.model
        if self.search:
            return np.array([self._expected_boxes(frame, self.search) for frame in inputs])
        scores = model.scores(model.encode(inputs)).reshape(len(inputs), -1)
        two_classes = scores.shape[1] == 1
        labels = scores[:, 0] > model.fixed.threshold if two_classes else scores.argmax(axis=1)
        clamped = np.zeros(len(inputs), bool)
        if model.fixed.open_ends.any():
            clamped = model.out_of_range(inputs)
        return np.column_stack([clamped, labels, scores]).astype(np.int32)

    def _expected_boxes(self, frame: NDArray[np.uint8], search: Search) -> NDArray[np.int32]:
        boxes, status = FrameScanner(self.model.to_bytes()).boxes(frame, search, BOXES)
        padded = np.pad(boxes.ravel(), (0, 5 * BOXES - boxes.size))
        return np.concatenate([[status, len(boxes)], padded], dtype=np.int32)

    def _limit(self, frame_size: tuple[int, int]) -> int:
        """Instructions past which a call is a runaway: far more than unoptimised code needs."""
        fixed = self.model.fixed
        limit = 1_000_000 + 1_000 * self.model.model_bytes
        if fixed.descriptor is not None:
            limit += 20_000 * fixed.descriptor.width * fixed.descriptor.height
        if self.search and fixed.scanner:
            height = fixed.scanner.object_size[1]
            zoom = height / (self.search.min_height or height)
            pixels = (zoom * frame_size[0] + height) * (zoom * frame_size[1] + height)
            limit += int(pixels * (20_000 + 10 * len(fixed.columns)))
        return limit


def build(
    model: Model, board: Board, input_type: str = "uint8", search: Search | None = None
) -> Firmware:
    """Export the model, and link the functions that take this type of input."""
    if input_type not in INPUT_SUFFIXES:
        raise InputError(f"the input type must be one of {', '.join(INPUT_SUFFIXES)}")
    if model.fixed.scanner is None:
        call = f"model_predict{INPUT_SUFFIXES[input_type]}(x,"
        if model.fixed.descriptor is not None:
            call = "model_predict(x, MODEL_WIDTH,"
        settings = {"PREDICT(x, work, label)": f"{call} work, label)"}
    else:
        search = search or Search(model.fixed.threshold)
        fields = ", ".join(f".{key} = {value}" for key, value in search._asdict().items())
        settings = {"SEARCH": fields, "BOXES": str(BOXES)}
    program, runtime = exported_files(model)
    harness = {
        "harness.c": (TEMPLATES / "harness.c").read_bytes(),
        "sim.h": "".join(f"#define SIM_{key} {text}\n" for key, text in settings.items()).encode(),
    }
    return Firmware(model, link(board, {**program, **harness}, runtime), input_type, search)


def exported_files(model: Model, **options: Any) -> tuple[Files, Files]:
    """The C that `write_c` writes: the model's own, and the runtime's."""
    with TemporaryDirectory(prefix="ikrt-") as folder:
        export = write_c(model, folder, **options)
        paths = [*export.sources, *sorted(Path(folder).glob("*.h"))]
        files = {path.name: path.read_bytes() for path in paths}
    runtime = {name: text for name, text in files.items() if name.startswith("ikrt")}
    return {name: text for name, text in files.items() if name not in runtime}, runtime


def raw_inputs(model: Model, X: Any, input_type: str | None = None) -> NDArray[Any]:
    """X as firmware gets it. Rows keep their kind of number unless `input_type` names another."""
    fixed = model.fixed
    if fixed.descriptor is not None:
        return as_crops(X, fixed.descriptor.width, fixed.descriptor.height)
    values = used_columns(as_rows(X, fixed, model.feature_names), fixed)
    input_type = input_type or natural_type(values)
    with np.errstate(invalid="ignore", over="ignore"):
        converted = values.astype(input_type)
    if input_type != "float32" and (converted != values).any():
        row, feature = np.argwhere(converted != values)[0]
        column = int(fixed.columns[feature])
        name = repr(model.feature_names[column]) if model.feature_names else column
        raise InputError(
            f"column {name} holds {values[row, feature]}, which isn't {input_type}: "
            "use the input type float32"
        )
    rows = np.zeros((len(values), fixed.n_inputs), input_type)
    rows[:, fixed.columns] = converted
    return rows


def natural_type(values: NDArray[Any]) -> str:
    """uint8 for bytes, int32 for other integers that fit it, and otherwise float32."""
    if values.dtype in (np.uint8, np.bool_):
        return "uint8"
    whole = values.dtype.kind in "iu" and -(2**31) <= values.min() <= values.max() < 2**31
    return "int32" if whole else "float32"
