"""Serialize the attributes of arbitrary objects as readable JSON, without pickle.

Equal attributes give equal strings. Types that JSON lacks are tagged, as in `{"$tuple": [1, 2]}`.
A class can decouple the stored strings from its identifiers with two class attributes:

- `__stored_attributes__` maps attribute names to their keys in the JSON object.
- `__stored_name__` replaces the class name where an instance is stored by reference.
"""

import base64
import dataclasses
import json
import random
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

_SCALAR_TYPES = frozenset({type(None), bool, int, float, str})
_COLLECTION_TYPES = {cls.__name__: cls for cls in (tuple, set, frozenset)}
_MAPPING_TYPES = {cls.__name__: cls for cls in (dict, Counter, OrderedDict)}
_DEFAULT_FACTORIES = {cls.__name__: cls for cls in (int, float, list, set, dict, Counter)}
_MAX_READABLE_ARRAY_SIZE = 1000  # Larger arrays are stored as base64.
_SUPPORTED_TYPES_HINT = (
    "the supported types are numbers, strings, NumPy arrays and random generators, in lists, "
    "tuples, sets, dictionaries and dataclasses"
)
_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def serialize_attributes(
    instances: Iterable[object], reference_types: tuple[type, ...] = ()
) -> np.ndarray:
    """Return one JSON byte string for each instance.

    Functions and instances of `reference_types` are stored by reference, that is, by name only.
    """
    documents = [_encode_attributes(instance, reference_types) for instance in instances]
    return np.array(list(map(_encode_json, documents)), np.bytes_)


def restore_attributes(instances: Sequence[object], serialized: np.ndarray) -> None:
    """Invert `serialize_attributes` on newly initialised `instances`.

    Their initial attributes supply the functions, classes and objects stored by reference.
    """
    for instance, document in zip(instances, serialized.tolist(), strict=True):
        names = {key: name for name, key in _get_stored_keys(instance).items()}
        encoded = {names.get(key, key): value for key, value in json.loads(document).items()}
        _decode_attributes(instance, encoded, type(instance))


def _get_stored_keys(instance: object) -> Mapping[str, str]:
    return getattr(type(instance), "__stored_attributes__", {})


def _get_reference_name(value: Any) -> str:
    stored_name = getattr(type(value), "__stored_name__", None)
    return stored_name or getattr(value, "__name__", type(value).__name__)


def _is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def _encode_attributes(instance: object, reference_types: tuple[type, ...]) -> dict[str, Any]:
    stored_keys, encoded = _get_stored_keys(instance), {}
    for name, value in vars(instance).items():
        try:
            encoded[stored_keys.get(name, name)] = encode_value(value, reference_types)
        except (TypeError, RecursionError) as error:
            cause = "it contains a circular reference" if type(error) is RecursionError else error
            raise ValueError(
                f"{type(instance).__name__}.{name} cannot be saved: {cause}; "
                f"{_SUPPORTED_TYPES_HINT}"
            ) from None
    return dict(sorted(encoded.items()))


def encode_value(value: Any, reference_types: tuple[type, ...] = ()) -> Any:
    """Convert `value` to JSON types, or raise TypeError. The result may share lists with `value`."""
    cls = type(value)
    if cls in _SCALAR_TYPES:
        return value
    if cls is list:
        return _encode_items(value, reference_types)
    if cls is tuple:
        return {"$tuple": _encode_items(value, reference_types)}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "OV":
        return _encode_array(value)
    if isinstance(value, dict):
        return _encode_mapping(value, reference_types)
    if cls in (set, frozenset):
        return {f"${cls.__name__}": sorted(_encode_items(value, reference_types), key=_encode_json)}
    if cls is deque:
        return {"$deque": [value.maxlen, _encode_items(value, reference_types)]}
    if cls is bytes:
        return {"$bytes": value.hex()}
    if cls is random.Random:
        return {"$Random": encode_value(value.getstate())}
    if cls is np.random.Generator:
        return {"$Generator": encode_value(value.bit_generator.state)}
    if isinstance(value, reference_types) or (callable(value) and hasattr(value, "__name__")):
        return {"$fixed": _get_reference_name(value)}
    if _is_named_tuple(cls):
        content = [cls.__name__, _encode_items(value, reference_types)]
        if attributes := getattr(value, "__dict__", None):  # a subclass can have more than fields
            content.append(encode_value(attributes, reference_types))
        return {"$object": content}
    if cls.__new__ is object.__new__ and hasattr(value, "__dict__"):
        attributes = dict(sorted(vars(value).items()))
        return {"$object": [cls.__name__, encode_value(attributes, reference_types)]}
    raise TypeError(f"it contains a value of type {cls.__name__}")


def _encode_items(items: Any, reference_types: tuple[type, ...]) -> list[Any]:
    """Scalars, and lists of scalars, are copied without a Python loop over them."""
    item_types = set(map(type, items))
    if item_types <= _SCALAR_TYPES or (
        item_types == {list} and _SCALAR_TYPES.issuperset(map(type, chain.from_iterable(items)))
    ):
        return list(items)
    return [encode_value(item, reference_types) for item in items]


def _encode_mapping(mapping: dict[Any, Any], reference_types: tuple[type, ...]) -> dict[str, Any]:
    keys = _encode_items(mapping, reference_types)
    pairs = list(zip(keys, _encode_items(mapping.values(), reference_types), strict=True))
    if isinstance(mapping, defaultdict):
        factory = mapping.default_factory
        is_builtin = factory in _DEFAULT_FACTORIES.values()
        return {"$defaultdict": [_get_reference_name(factory) if is_builtin else None, pairs]}
    tag = type(mapping).__name__ if type(mapping) in _MAPPING_TYPES.values() else "dict"
    if tag == "dict" and hasattr(mapping, "__missing__"):
        raise TypeError(
            f"it contains a {type(mapping).__name__}, which defines __missing__ (use a defaultdict)"
        )
    if tag == "dict" and all(type(key) is str and key[:1] != "$" for key in keys):
        return dict(pairs)
    return {f"${tag}": pairs}


def _encode_array(array: np.ndarray | np.generic) -> dict[str, Any]:
    is_readable = array.dtype.char in "?bBhHiIlLqQefd" and array.size <= _MAX_READABLE_ARRAY_SIZE
    content = array.tolist() if is_readable else base64.b64encode(array.tobytes()).decode()
    shape = array.shape if isinstance(array, np.ndarray) else None
    return {"$array": [array.dtype.str, shape, content]}


def _decode_attributes(instance: object, encoded: dict[str, Any], root_class: type) -> None:
    attributes = vars(instance)
    decoded = {}
    for name, value in encoded.items():
        try:
            decoded[name] = _decode_value(value, attributes.get(name), root_class)
        except LookupError as error:
            raise ValueError(
                f"{type(instance).__name__}.{name} cannot be restored: it contains {error.args[0]} "
                f"that a newly initialised instance lacks; {_SUPPORTED_TYPES_HINT}"
            ) from None
    for name in attributes.keys() - decoded.keys():
        del attributes[name]
    attributes.update(decoded)


def _decode_value(encoded: Any, template: Any, root_class: type) -> Any:
    """`template` is the value at the same path in a newly initialised instance of `root_class`."""
    if isinstance(encoded, list):
        if _SCALAR_TYPES.issuperset(map(type, encoded)):
            return encoded
        templates = template if isinstance(template, list | tuple) else ()
        return [
            _decode_value(item, templates[index] if index < len(templates) else None, root_class)
            for index, item in enumerate(encoded)
        ]
    if not isinstance(encoded, dict):
        return encoded
    if not (tag := next(iter(encoded), "")).startswith("$"):
        return _fill_mapping({}, encoded.items(), template, root_class)
    return _decode_tagged(tag[1:], encoded[tag], template, root_class)


def _decode_tagged(tag: str, content: Any, template: Any, root_class: type) -> Any:
    if tag in _COLLECTION_TYPES:
        return _COLLECTION_TYPES[tag](_decode_value(content, template, root_class))
    if tag in _MAPPING_TYPES:
        return _fill_mapping(_MAPPING_TYPES[tag](), content, template, root_class)
    match tag:
        case "array":
            return _decode_array(*content)
        case "defaultdict":
            name, pairs = content
            factory = _DEFAULT_FACTORIES.get(name) or getattr(template, "default_factory", None)
            if factory is None:
                raise LookupError("a defaultdict")
            return _fill_mapping(defaultdict(factory), pairs, template, root_class)
        case "deque":
            max_length, items = content
            return deque(_decode_value(items, None, root_class), max_length)
        case "bytes":
            return bytes.fromhex(content)
        case "Random":
            (generator := random.Random(0)).setstate(_decode_value(content, None, root_class))
            return generator
        case "Generator":
            return _decode_generator(_decode_value(content, None, root_class))
        case "object":
            return _decode_object(*content, template=template, root_class=root_class)
        case "fixed" if _get_reference_name(template) == content:
            return template
    raise LookupError(f"a function or an object, {content},")


def _fill_mapping(mapping: Any, pairs: Iterable[Any], template: Any, root_class: type) -> Any:
    templates = template if isinstance(template, dict) else {}
    factory = getattr(mapping, "default_factory", None) or type(None)
    for encoded_key, item in pairs:
        key = _decode_value(encoded_key, None, root_class)
        if type(item) not in _SCALAR_TYPES:
            item = _decode_value(
                item, templates[key] if key in templates else factory(), root_class
            )
        mapping[key] = item
    return mapping


def _decode_array(dtype: str, shape: list[int] | None, content: Any) -> Any:
    if isinstance(content, str):
        array = np.frombuffer(bytearray(base64.b64decode(content)), dtype)
    else:
        array = np.array(content, dtype)
    return array.ravel()[0] if shape is None else array.reshape(shape)


def _decode_generator(state: dict[str, Any]) -> np.random.Generator:
    classes: dict[str, Any] = {cls.__name__: cls for cls in np.random.BitGenerator.__subclasses__()}
    bit_generator = classes[state["bit_generator"]](0)
    bit_generator.state = state
    return np.random.Generator(bit_generator)


def _decode_object(
    class_name: str, content: Any, attributes: Any = None, *, template: Any, root_class: type
) -> Any:
    cls: Any = type(template)
    if cls.__name__ != class_name:
        cls = _find_record_class(class_name, root_class)
    if _is_named_tuple(cls):
        values = list(_decode_value(content, template, root_class))
        # A field that was added after the record was stored takes its default.
        record = cls._make(
            values + [cls._field_defaults[name] for name in cls._fields[len(values) :]]
        )
        if attributes is not None:
            _decode_attributes(record, attributes, root_class)
        return record
    instance = template if type(template) is cls else object.__new__(cls)
    _decode_attributes(instance, content, root_class)
    return instance


def _find_record_class(class_name: str, root_class: type) -> type:
    """Find a dataclass or named tuple in the scope of `root_class` or of its methods.

    A stored document cannot select any other class, so decoding runs no arbitrary code.
    """
    for base in root_class.__mro__:
        method_globals = (getattr(member, "__globals__", {}) for member in vars(base).values())
        for scope in (vars(base), *method_globals):
            cls = scope.get(class_name)
            if isinstance(cls, type) and (dataclasses.is_dataclass(cls) or _is_named_tuple(cls)):
                return cls
    raise LookupError(f"an instance of {class_name}")
