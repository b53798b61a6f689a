import json

import numpy as np

from motehelm_core import custom_classes


class Base:
    exchanges = 1


class Rule(Base):
    exchanges = 2
    rate, name, sizes, _private, table = 0.5, "a", (1, 2), 3, None

    def act(self): ...


def test_options_are_public_numbers_strings_and_sequences_not_in_the_base_class():
    assert custom_classes.get_declared_options(Rule, Base) == {
        "rate": 0.5,
        "name": "a",
        "sizes": (1, 2),
    }


def test_configure_class_preserves_default_types_and_the_original_class():
    configured = custom_classes.configure_class(Rule, {"sizes": [3.0, 4.5]})
    assert repr(configured.sizes) == "(3, 4.5)"
    assert Rule.sizes == (1, 2)


def test_is_user_file_excludes_the_project_and_installed_libraries():
    files = [__file__, "<cell 1>", custom_classes.__file__, json.__file__, np.__file__]
    assert list(map(custom_classes.is_user_file, files)) == [True, True, False, False, False]


def test_formatted_error_names_the_innermost_user_frame():
    try:
        exec(compile("import json\njson.loads('')", "custom.py", "exec"))
    except ValueError as error:
        message = custom_classes.format_user_error(error)
    assert message.startswith("JSONDecodeError: ")
    assert message.endswith("(custom.py, line 2)")
