"""Python source: whether it compiles, and what it is imported as."""

import io
import re
import tokenize
import warnings

_HTML_ENTITY = re.compile(r"&(lt|gt|amp);")
_LONGEST_QUOTE = 200


def module_name(path: str) -> str:
    """`src/shop/cart.py` is imported as `shop.cart`."""
    return path.removeprefix("src/").removesuffix(".py").replace("/", ".")


def syntax_error(path: str, source: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        line = (error.text or "").strip()
        return f"line {error.lineno}: {error.msg}: {line[:_LONGEST_QUOTE]}"
    return _stray_entity(source)


def _stray_entity(source: str) -> str | None:
    """`1 &lt; 2` happens to compile, as two statements that nobody meant."""
    if not _HTML_ENTITY.search(source):
        return None
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        row, column = token.start
        if token.type == tokenize.OP and token.string == "&" and _HTML_ENTITY.match(token.line, column):
            return f"line {row} has an HTML entity in its code: {token.line.strip()[:_LONGEST_QUOTE]}"
    return None
