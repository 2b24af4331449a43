"""A script: prints where pip, uv or Poetry gets packages, by the user's own settings.

The other two cannot be asked, but their default is the same public index as pip's.
"""

import os
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from pip._internal.commands import create_command
from pip._internal.models.index import PyPI

_PUBLIC = (PyPI.simple_url, f"https://{PyPI.file_storage_domain}")


def _of_pip() -> Iterator[str]:
    options, _ = create_command("install").parse_args([])
    for url in (*(() if options.no_index else (options.index_url, *options.extra_index_urls)), *options.find_links):
        yield from _PUBLIC if url.startswith(PyPI.url) else [url]
    if options.proxy:
        yield f"proxy {options.proxy}"


def _of_uv() -> Iterator[str]:
    defaults = [os.environ.get(name, "") for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")]
    others = [os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")]
    users = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "uv/uv.toml")
    for file in filter(Path.is_file, [Path(os.environ.get("UV_CONFIG_FILE") or users), Path("/etc/uv/uv.toml")]):
        whole = tomllib.loads(file.read_text())
        for settings in (whole, whole.get("pip", {})):
            defaults.append(settings.get("index-url", ""))
            others += [*settings.get("extra-index-url", ()), *settings.get("find-links", ())]
            for index in settings.get("index", ()):
                (defaults if index.get("default") else others).append(index["url"])
    for url in (*others, *(filter(None, defaults) if any(defaults) else [PyPI.simple_url])):
        yield from _PUBLIC if url.startswith(PyPI.url) else [url]


def _of_poetry() -> Iterator[str]:
    """Only a project can name others for it."""
    yield from _PUBLIC


if __name__ == "__main__":
    answers = {"pip": _of_pip, "uv": _of_uv, "poetry": _of_poetry}
    sys.stdout.write("\n".join(answers[sys.argv[1]]()))
