"""File names that are not UTF-8. JSON cannot carry one, so in records each stray byte is a private-use character."""

_ESCAPED_BYTES = range(0xDC80, 0xDD00)  # what Python makes of the stray bytes in a name
_STAND_INS = range(0x10FE80, 0x10FF00)
_TO_RECORD = dict(zip(_ESCAPED_BYTES, _STAND_INS, strict=True))
_TO_DISK = dict(zip(_STAND_INS, _ESCAPED_BYTES, strict=True))


def recordable(name: str) -> str:
    return name if name.isascii() else name.translate(_TO_RECORD)


def on_disk(path: str) -> str:
    return path if path.isascii() else path.translate(_TO_DISK)
