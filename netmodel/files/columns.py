"""The column names and units that the readers of positions, links and trajectories recognise."""

import re

from motehelm_core.delimited.columns import Column, TableSchema
from motehelm_core.delimited.times import TIME_NAME_PATTERN

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048}

_MOTE_PATTERN = "(mote|node|sensor|device)"
_ENDPOINT_SUFFIX = f"{_MOTE_PATTERN}?(id|mac|addr|address)?"
_AXIS_AFFIX = "(pos|position|coord|coordinate|loc|location)?"
# If two columns match one role, the earlier pattern takes precedence.
_ROLE_PATTERNS = [
    ("id", f"({_MOTE_PATTERN}|ped|pers|person|walker|agent)?id"),
    ("id", f"{_MOTE_PATTERN}(no|nr|number)?"),
    ("id", "mac(addr|address)?|eui(64)?|addr|address|uid"),
    ("id", f"{_MOTE_PATTERN}?(name|label)"),
    ("x", f"{_AXIS_AFFIX}x{_AXIS_AFFIX}|east(ing)?"),
    ("y", f"{_AXIS_AFFIX}y{_AXIS_AFFIX}|north(ing)?"),
    ("z", f"{_AXIS_AFFIX}z{_AXIS_AFFIX}"),
    ("z", "height|alt|altitude|elevation"),
    ("degrees", "lat|latitude|lon|long|lng|longitude"),
    ("sender", f"(sender|src|source|from|tx|transmitter){_ENDPOINT_SUFFIX}"),
    ("receiver", f"(receiver|dst|dest|destination|target|to|rx|neighbou?r){_ENDPOINT_SUFFIX}"),
    ("probability", "(link|delivery|reception|success)?(p|prob|probability)|pdr|prr"),
    ("probability", "(packet)?(delivery|reception|success)(ratio|rate)?"),
    ("gain_db", "(link|path)?gain(dbm?)?|db"),
    ("bit_error_rate", "ber|biterrorrate"),
    ("other metric", "(packet|path)?loss(rate)?|per|(mean)?rssi|lqi|snr|etx|dist(ance)?|cost"),
    ("channel", "channel"),
    ("unit", "units?"),
    ("time", TIME_NAME_PATTERN),
    ("frame", "frame(id|no|nr|number)?|fr"),
]
_UNIT_PATTERNS = {
    "m": "m|met(re|er)s?",
    "cm": "cm|centimet(re|er)s?",
    "mm": "mm|millimet(re|er)s?",
    "km": "km|kilomet(re|er)s?",
    "ft": "ft|feet",
    "%": "%|percent|pct",
}
NON_METRE_UNIT_PATTERN = "|".join(
    [*(_UNIT_PATTERNS[unit] for unit in METRES_PER_UNIT if unit != "m"), "inch(es)?|pixels?|px"]
)
_SENTENCE_TOKEN = re.compile(r"(?i)\b(in|are|and|coordinates|positions)\b")


def find_units(text: str) -> set[str]:
    """Return the length units in a title or comment, as in `Positions in cm` or `x/cm`."""
    tokens = re.findall(r"(?:\bin |\bunits?\W+|\bx/|[(\[](?!in ))([a-z]+)\b(?!/)", text.lower())
    return set(map(_parse_unit, tokens)) & METRES_PER_UNIT.keys()


def find_non_metre_unit(text: str) -> str | None:
    """Return the first length unit other than the metre. `mm` in `dd/mm/yyyy` is not a unit."""
    match = re.search(rf"\b({NON_METRE_UNIT_PATTERN})\b(?![/.:-]\w)", text.lower())
    return match and match[1]


def _parse_unit(token: str) -> str:
    """Return the unit's symbol, or an empty string if `token` is not a unit."""
    units = (unit for unit, pattern in _UNIT_PATTERNS.items() if re.fullmatch(pattern, token))
    return next(units, "")


def _match_columns(names: list[str]) -> list[Column]:
    columns = []
    for position, name in enumerate(names):
        tokens = re.findall(r"[^\W_]+|%", name.lower().replace(" in ", " "))
        unit = _parse_unit(tokens[-1]) if len(tokens) > 1 else ""
        stem = "".join(tokens[:-1] if unit else tokens)
        for rank, (role, pattern) in enumerate(_ROLE_PATTERNS):
            if re.fullmatch(pattern, stem):
                columns.append(Column(role, position, unit, rank))
                break
        else:
            if len(tokens) == 2 and tokens[0] in ("x", "y", "z"):  # an axis with an unknown unit
                columns.append(Column(tokens[0], position, tokens[1], len(_ROLE_PATTERNS)))
    return sorted(columns, key=lambda column: column.rank)


def _is_sentence(tokens: list[str]) -> bool:
    """True for a comment such as `x, y in m`, whose token count may equal the column count."""
    roles = {column.role for column in _match_columns(tokens)}
    return {"x", "y"} <= roles <= {"x", "y", "z"} and any(
        _SENTENCE_TOKEN.search(token) and not _match_columns([token]) for token in tokens
    )


TABLE_SCHEMA = TableSchema(
    match_columns=_match_columns,
    is_sentence=_is_sentence,
    repeatable_roles=frozenset({"degrees", "time", "other metric"}),
    header_hint_roles=frozenset({"degrees", "other metric"}),
    row_keywords=("gain", "noise"),  # TOSSIM
    name_prefixes=("mote", "node"),
)
