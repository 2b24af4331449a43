"""Fits a replacement to the file when the model indented its search text differently from the lines that it matched."""

_USUAL_TAB_WIDTH = 4


def reindented(replacement: list[str], search: list[str], found: list[str]) -> list[str] | None:
    """The replacement in the file's own indentation, or None if the search text's does not map onto that."""
    real_for_given: dict[str, str] = {}
    for given, real in zip(search, found, strict=True):
        if given.strip() and real_for_given.setdefault(_indent(given), _indent(real)) != _indent(real):
            return None
    if all(given == real for given, real in real_for_given.items()):
        return replacement

    tab_width = _spaces_for_a_tab(real_for_given)
    lines = []
    for line in replacement:
        content = line.lstrip()
        lines.append(_translate(_indent(line), real_for_given, tab_width) + content if content else "")
    return lines


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _spaces_for_a_tab(real_for_given: dict[str, str]) -> int | None:
    """How many of the model's spaces stand for one tab, or None if the file has no tabs here."""
    for given, real in real_for_given.items():
        if set(real) == {"\t"} and " " in given:
            return len(given) // len(real) or _USUAL_TAB_WIDTH
    if any("\t" in real for real in real_for_given.values()):
        return _USUAL_TAB_WIDTH
    return None


def _translate(indent: str, real_for_given: dict[str, str], tab_width: int | None) -> str:
    """Start from the nearest indentation that the search text had, and go as much deeper or shallower."""
    enclosing = [given for given in real_for_given if indent.startswith(given)]
    if enclosing:
        nearest = max(enclosing, key=len)
        deeper = indent.removeprefix(nearest)
        if tab_width:
            deeper = deeper.replace(" " * tab_width, "\t")
        return real_for_given[nearest] + deeper
    shallowest = min(real_for_given, key=len)
    real = real_for_given[shallowest]
    shallower_by = (len(shallowest) - len(indent)) // (tab_width or 1)
    return real[: max(len(real) - shallower_by, 0)]
