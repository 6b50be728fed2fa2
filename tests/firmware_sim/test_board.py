from dataclasses import replace

import numpy as np
import pytest

import ikrt
from ikrt.errors import InputError
from ikrt.firmware_sim.board import board_of, parse_budget
from ikrt.firmware_sim.toolchain import link
from tests.firmware_sim import models


@pytest.mark.parametrize(
    ("name", "amount", "value"),
    [
        ("flash", "64K", 65_536),
        ("flash", " 64 KiB", 65_536),
        ("flash", "1.5mb", 1_572_864),
        ("flash", "0x1000b", 65_547),
        ("ram", "100", 100),
        ("ram", np.int64(100), 100),
        ("stack", 0, 0),
        ("instructions", "40M", 40_000_000),
        ("instructions", 4e7, 40_000_000),
    ],
)
def test_budgets_as_people_write_them(name, amount, value):
    assert parse_budget(name, amount) == value


@pytest.mark.parametrize("amount", ["", "lots", "-1", "64X", -1, True, 1.5, [64], float("nan")])
def test_a_bad_budget_is_refused_by_name(amount):
    with pytest.raises(InputError, match="the flash budget"):
        parse_budget("flash", amount)


def test_a_board_file_as_notepad_saves_it(tmp_path):
    text = (
        '\ufeffname = "Türsteuergerät"\r\ncore = "cortex-r5"\r\nflash = "256K"\r\nram = 0x4000\r\n'
        'instructions = 1_000\r\ncompiler = "tools/gcc"\r\nflags = "-Os -DX=1"\r\n'
    )
    (tmp_path / "ecu.toml").write_bytes(text.encode())
    board = board_of(tmp_path / "ecu.toml")
    assert (board.name, board.target.name) == ("Türsteuergerät", "cortex-r5")
    assert (board.flash, board.ram, board.stack, board.instructions) == (
        262_144,
        16_384,
        None,
        1000,
    )
    assert (board.compiler, board.flags) == (str(tmp_path / "tools/gcc"), ("-Os", "-DX=1"))
    assert board.with_budgets(flash="1K", ram=None).flash == 1024
    assert board.with_budgets(flash="1K", ram=None).ram == 16_384


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('core = "cortex-m4"\nflsh = 1', "unknown key 'flsh'"),
        ("flash = 1", "no core is given"),
        ('core = "tricore"', "unknown target 'tricore'"),
        ("core = 4", "core must be text"),
        ('core = "cortex-m4"\nflash = 64K', "line 2"),
    ],
)
def test_a_bad_board_file_is_refused_with_its_name(tmp_path, text, message):
    (tmp_path / "ecu.toml").write_text(text)
    with pytest.raises(InputError, match=f"ecu.toml: .*{message}"):
        board_of(tmp_path / "ecu.toml")


def test_a_missing_target_board_or_compiler_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cortex-m3.*cortex-m0plus"):
        board_of("cortex-m3")
    with pytest.raises(InputError, match=r"none\.toml"):
        board_of(tmp_path / "none.toml")
    (tmp_path / "ecu.toml").write_text('core = "cortex-m4"\ncompiler = "no-such-gcc"')
    with pytest.raises(InputError, match="no-such-gcc was not found"):
        link(board_of(tmp_path / "ecu.toml"), {})


def test_a_core_as_arm_writes_it():
    assert board_of("Cortex-M0+").target.name == "cortex-m0plus"


def test_flags_for_size_keep_the_symbols_and_the_models_code_counted():
    model, X = models.rows("linear16")
    board = board_of("cortex-m4")
    small, joined = (
        ikrt.simulate(model, X, replace(board, flags=flags))
        for flags in [("-Os",), ("-Os", "-flto")]
    )
    assert small.passed and joined.passed
    assert (joined.flash_bytes, joined.instructions) == (small.flash_bytes, small.instructions)
    with pytest.raises(InputError, match="no symbols"):
        ikrt.simulate(model, X, replace(board, flags=("-s",)))


def test_a_compiler_error_is_one_line():
    with pytest.raises(InputError, match=r"^zig cc .* failed: bad\.c:1:.*error: [^\n]*$"):
        link(board_of("cortex-m4"), {"bad.c": b"int x = y;"})
