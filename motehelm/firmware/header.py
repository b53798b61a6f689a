"""Render one mote's policy as a C99 header."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import NamedTuple

PAGE_BYTES = 2**14  # the size of one C array; avr-gcc rejects one of 32 KiB
_BYTES_PER_LINE = 20
_UNSAFE_BYTE_PATTERN = re.compile(rb"[^A-Za-z0-9 _.:-]")

type Constant = int | float | str | Sequence[str]


class CompiledPolicy(NamedTuple):
    template_name: str  # the file in `templates/` whose functions read `table`
    constants: dict[str, Constant]  # macros, by their names after `MOTEHELM_`
    table: bytes
    ram_bytes: int = 0  # the size of `motehelm_memory`, if the template has one


def render_header(policy: CompiledPolicy, learner_name: str, mote_index: int, mote_id: str) -> str:
    constants = {"MOTE_ID": mote_id, **policy.constants}
    table = policy.table or b"\0"  # C has no empty array
    pages = [table[start : start + PAGE_BYTES] for start in range(0, len(table), PAGE_BYTES)]
    return Template(_read_template("header")).substitute(
        learner=learner_name,
        mote_index=mote_index,
        constants="\n".join(
            f"#define MOTEHELM_{name} {_format_constant(value)}"
            for name, value in constants.items()
        ),
        page_bytes=PAGE_BYTES,
        pages="\n".join(_format_page(index, page) for index, page in enumerate(pages)),
        page_cases="\n".join(
            f"    case {index}: return MOTEHELM_LOAD(motehelm_page_{index}, index);"
            for index in range(len(pages))
        ),
        functions=_read_template(policy.template_name),
    )


@cache
def _read_template(name: str) -> str:
    return files("motehelm.firmware").joinpath("templates", f"{name}.h").read_text("ascii")


def _format_constant(value: Constant) -> str:
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, float):
        return f"{value!r}f"
    if isinstance(value, str):
        # Unlike a hexadecimal escape, an octal one cannot absorb the next character.
        escaped = _UNSAFE_BYTE_PATTERN.sub(lambda match: rb"\%03o" % ord(match[0]), value.encode())
        return f'"{escaped.decode()}"'
    return "{" + ", ".join([*map(_format_constant, value), "0"]) + "}"


def _format_page(index: int, page: bytes) -> str:
    lines = "".join(
        f"    {', '.join(map(str, page[start : start + _BYTES_PER_LINE]))},\n"
        for start in range(0, len(page), _BYTES_PER_LINE)
    )
    declaration = f"static const uint8_t motehelm_page_{index}[{len(page)}] MOTEHELM_FLASH"
    return f"{declaration} = {{\n{lines}}};"
