"""Make a user's text fit for a label in a figure."""


def truncate_middle(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length`, preserving both ends, where similar names usually differ."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"


def replace_unprintable(text: str) -> str:
    """Replace the characters that are invalid in XML or have no glyph."""
    return "".join(char if char.isprintable() else "?" for char in text)
