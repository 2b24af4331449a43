"""Takes off the Markdown fences and stray tags that models put around a file's content."""

import re

_FENCE_AROUND_ALL = re.compile(
    r"\A\s*(?P<fence>`{3,}|~{3,})(?P<language>[^\n`]*)\n(?P<code>.*?)^[ \t]*(?P=fence)\s*\Z", re.DOTALL | re.MULTILINE
)
_FENCE_IN_PROSE = re.compile(
    r"^(?P<fence>`{3,})(?P<language>[^\n`]*)\n(?P<code>.*?)^(?P=fence)[ \t\r]*$", re.DOTALL | re.MULTILINE
)
_TAG_AROUND_ALL = re.compile(r"\A\s*<(file|content|code)(?:\s[^>\n]*)?>(?:\r?\n)?(?P<code>.*)</\1>\s*\Z", re.DOTALL)
_MARKDOWN_SUFFIXES = (".md", ".mdx", ".markdown")
_MARKDOWN_LANGUAGES = ("md", "markdown")
_MARKUP_SUFFIXES = (".xml", ".html", ".htm", ".svg", ".vue")
_LANGUAGES_OF_USAGE_EXAMPLES = ("console", "text", "output", "diff", "pycon", "sh", "bash", "shell")


def without_wrapper(body: str, name: str) -> str:
    """Take off one wrapper that encloses the whole body, unless it could be part of a file of this kind."""
    if _is_markdown(name):
        fenced = _FENCE_AROUND_ALL.match(body)
        if fenced and fenced["language"].strip() in _MARKDOWN_LANGUAGES:
            return fenced["code"]
        return body
    code = sole_fence(body, name)
    if code is not None:
        return code
    tagged = _TAG_AROUND_ALL.match(body)
    if tagged and not name.lower().endswith(_MARKUP_SUFFIXES):
        return tagged["code"]
    return body


def sole_fence(body: str, name: str) -> str | None:
    """The code of a body that is one closed fence and nothing else."""
    fenced = _FENCE_AROUND_ALL.match(body)
    if fenced is None or _is_markdown(name):
        return None
    has_further_fences = re.search(rf"^{fenced['fence']}", fenced["code"], re.MULTILINE)
    return None if has_further_fences else fenced["code"]


def fence_in_place_of_a_block(prose: str, name: str) -> str | None:
    """The code of a reply that gave the file `name` in a bare fence, if only one fence can be that file."""
    fences = list(_FENCE_IN_PROSE.finditer(prose))
    if _is_markdown(name):
        is_the_file = len(fences) == 1 and _language(fences[0]) in _MARKDOWN_LANGUAGES
        return fences[0]["code"] if is_the_file else None
    if not name.endswith((".sh", ".txt")):
        fences = [fence for fence in fences if _language(fence) not in _LANGUAGES_OF_USAGE_EXAMPLES]
    return fences[0]["code"] if len(fences) == 1 else None


def _is_markdown(name: str) -> bool:
    return name.lower().endswith(_MARKDOWN_SUFFIXES)


def _language(fence: re.Match[str]) -> str:
    return fence["language"].strip().lower()
