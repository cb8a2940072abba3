"""Names and strings as SQL spells them."""


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quote_string(text: str) -> str:
    """A dollar sign is escaped too, so that the text names no variable."""
    return "'" + text.translate({ord("\\"): "\\\\", ord("'"): "\\'", ord("$"): "\\u0024", 0: "\\u0000"}) + "'"
