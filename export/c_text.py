"""Names, text and numbers as C source."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ikrt.errors import InputError

MAX_NAME_LENGTH = 64

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
    return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using
    virtual void volatile wchar_t while xor xor_eq
"""
# NAME.h would hide these from any file that is compiled with the export on its include path.
_SYSTEM_HEADERS = """
    alloca assert complex ctype endian errno fcntl features fenv inttypes iso646 limits locale
    malloc math memory newlib pthread sched setjmp signal stdalign stdarg stdatomic stdbit stdbool
    stdckdint stddef stdint stdio stdlib stdnoreturn string strings tgmath threads time uchar unistd
    wchar wctype
"""
_ESCAPED = re.compile(rb'[^ -~]|["\\?]|(?<=\*)/|/(?=[*/])')
_BYTE_LITERALS = np.array([f"0x{byte:02X}U," for byte in range(256)], dtype=object)


def check_name(name: str) -> None:
    """Refuse a model name that can't prefix C identifiers and file names."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", name):
        problem = "start with a letter, and use only ASCII letters, digits and single _ between"
    elif len(name) > MAX_NAME_LENGTH:
        problem = f"use at most {MAX_NAME_LENGTH} characters"
    elif name in _KEYWORDS.split():
        problem = "it is a keyword of C or C++"
    elif name.lower() in _SYSTEM_HEADERS.split():
        problem = f"{name}.h would hide the system header"
    elif name.lower().partition("_")[0] == "ikrt":
        problem = "that prefix is the runtime's"
    else:
        return
    raise InputError(f"{name!r} can't name a model in C: {problem}")


def utf8(text: str) -> bytes:
    """A label's bytes. A folder name that wasn't valid Unicode still gets some."""
    return text.encode(errors="backslashreplace")


def c_string(text: str) -> str:
    """A string literal in ASCII that holds no trigraph, and is also safe inside a comment."""
    return '"' + _ESCAPED.sub(lambda match: b"\\%03o" % ord(match[0]), utf8(text)).decode() + '"'


def c_number(value: int | float) -> str:
    """An int32 or float32 constant. Hexadecimal floats are exact under every compiler."""
    if isinstance(value, float):
        return re.sub(r"\.?0*p", "p", value.hex()) + "F"
    return "INT32_MIN" if value == -(2**31) else str(value)


def c_numbers(values: NDArray[Any]) -> str:
    """The lines of an array's initialiser."""
    if values.dtype == np.uint8:
        items, step = _BYTE_LITERALS[values.ravel()].tolist(), 13
    else:
        items, step = [f"{c_number(value)}," for value in values.ravel().tolist()], 5
    return "\n".join("    " + " ".join(items[i : i + step]) for i in range(0, len(items), step))
