"""Keeps secret files and values away from models, journals and commands."""

import os
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from cli_engineer.core.storage import digest
from cli_engineer.errors import Refusal

MODEL_KEY = re.compile(
    r"(OPENAI|AZURE_OPENAI|ANTHROPIC|GEMINI|GOOGLE|OPENROUTER|DEEPSEEK|XAI|GROQ|MISTRAL|LLAMA|VLLM)_API_KEY"
    r"|AWS_BEARER_TOKEN_BEDROCK|LM_API_TOKEN|ANTHROPIC_(AUTH|IDENTITY)_TOKEN"
)

_SECRET_FILE = re.compile(
    r"\.env(\..+)?|.+\.env|\.envrc"
    r"|.+\.(pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate)"
    r"|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|credentials|(credentials|secrets?|service[-_]?account.*)\.(json|ya?ml|toml|ini)",
    re.IGNORECASE,
)
_TEMPLATE_SUFFIXES = (".example", ".sample", ".template", ".dist")
_SECRET_FOLDERS = {".ssh", ".aws", ".gnupg"}
_SECRET_VARIABLE = re.compile(
    r"(^|_)(API)?KEYS?($|_)|TOKEN(?!IZER)|SECRET|PASSW|_PASS$|_PWD$|CREDENTIAL|_AUTH(?!OR(_|$))|_DSN$",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_WELL_KNOWN_KEY = re.compile(
    r"\b(?:sk-(?=[\w-]*\d)[\w-]{20,}"  # OpenAI and Anthropic
    r"|AKIA[0-9A-Z]{16}"  # AWS
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}"  # GitHub
    r"|AIza[\w-]{35}"  # Google
    r"|xox[abp]-[\w-]{20,}"  # Slack
    r"|hf_[A-Za-z]{30,})"  # Hugging Face
)
_WORD_NUMBER_OR_PATH = re.compile(r"[A-Z]?[a-z_]{,19}|[A-Z_]{,19}|[\d.]+|[.~]?(/[a-z0-9_.-]+)+/?")
# Nothing in it could be a token, but for a password, which is a secret by itself.
_PLAIN_ADDRESS = re.compile(
    r"[a-z][a-z0-9+]*://(([a-z][a-z_-]{,19}\d{,2})?(:[^/@\s]*)?@)?([\w.-]*|\[::1\])(:\d+)?"
    r"(/([a-z._-]{,24}\d{,2}(?=/|\?|$)))*(\?(ssl|schema|charset)\w*=[\w-]+)?"
)
_GUESSABLE = re.compile(r"([A-Z]?[a-z]+|[A-Z]+)([-_. ]([A-Z]?[a-z]+|[A-Z]+))*\d{,3}")
_SHORTEST_SECRET = 8
_MASK = re.compile(r"\[secret:[0-9a-f]{8}\]")
_ISSUED: list[str] = []


def keep_secret(*tokens: str) -> None:
    """Have all `Secrets` of this process mask these from now on. It is for tokens that are issued during a run."""
    _ISSUED.extend(token for token in tokens if token and token not in _ISSUED)


def is_secret_file(path: str) -> bool:
    *folders, name = path.rstrip("/").split("/")
    if not _SECRET_FOLDERS.isdisjoint(folders):
        return True
    return bool(_SECRET_FILE.fullmatch(name)) and not is_template(name)


def is_template(path: str) -> bool:
    """A file such as `.env.example`, which shows what belongs in a secret one."""
    return path.endswith(_TEMPLATE_SUFFIXES)


def is_secret_name(variable: str) -> bool:
    """Whether an environment variable of this name is likely to hold a secret."""
    return bool(_SECRET_VARIABLE.search(variable)) and not variable.startswith("GIT_CONFIG_KEY_")


def passwords_in_urls(text: str) -> list[str]:
    return _PASSWORD_IN_URL.findall(text)


def holds_a_mask(text: str) -> bool:
    return bool(_MASK.search(text))


class Secrets:
    """Known secret values, and the masks such as `[secret:1a2b3c4d]` that stand in for them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        distinctive = set(filter(_is_distinctive, values))
        self.values = sorted(distinctive, key=len, reverse=True)  # one value may contain another

    @classmethod
    def among(cls, *environments: Mapping[str, str]) -> "Secrets":
        """The values of secret-looking variables, and the passwords inside URLs."""
        values = []
        for environment in environments:
            for name, value in environment.items():
                if is_secret_name(name):
                    values.append(value.strip())
                values += passwords_in_urls(value)
        return cls(values)

    def release_words_in(self, open_text: str) -> None:
        """Stop masking what anyone could guess and the text says anyway, as when a password is the project's name."""
        self.values = [value for value in self.values if not (_GUESSABLE.fullmatch(value) and value in open_text)]

    def release_parts_of_paths(self, paths: Iterable[str]) -> None:
        """A file must keep its name wherever it is mentioned."""
        names = "\n".join(paths)
        self.values = [value for value in self.values if value not in names]

    def mask(self, text: str) -> str:
        """Hide the known values, and anything shaped like a well-known kind of key."""
        return _WELL_KNOWN_KEY.sub(lambda found: _mask_of(found[0]), self._mask_known(text))

    def mask_data(self, data: Any, spared: Container[str] = ()) -> Any:
        """Hide the known values in the strings of JSON data, but not in its keys or in the `spared` fields.

        Only the known ones are hidden, since a made-up key in a model's reply must reach its file as written.
        """
        if isinstance(data, str):
            return self._mask_known(data)
        if isinstance(data, list):
            return [self.mask_data(item, spared) for item in data]
        if isinstance(data, dict):
            return {key: item if key in spared else self.mask_data(item, spared) for key, item in data.items()}
        return data

    def unmask(self, new: str, old: str) -> str:
        """In a file's `new` text, put back the values that its `old` text holds. No secret moves to another file."""
        if not holds_a_mask(new):
            return new
        held = [value for value in self.values if value in old] + _WELL_KNOWN_KEY.findall(old)
        for value in held:
            new = new.replace(_mask_of(value), value)
        for mask in _MASK.findall(new):
            if mask not in old:
                raise Refusal(f"{mask} stands for a secret that this file does not hold. Read it from the environment.")
        return new

    def _mask_known(self, text: str) -> str:
        for value in (*_ISSUED, *self.values):
            if value in text:
                text = text.replace(value, _mask_of(value))
        return text


def _is_distinctive(value: str) -> bool:
    """A short value, a plain word, a number, a path or a plain address also occurs where it is no secret."""
    is_a_path = value.startswith("/") and os.path.exists(value)
    is_plain = _WORD_NUMBER_OR_PATH.fullmatch(value) or _PLAIN_ADDRESS.fullmatch(value) or is_a_path
    return len(value) >= _SHORTEST_SECRET and not is_plain


def _mask_of(value: str) -> str:
    return f"[secret:{digest(value.encode(errors='replace'))[:8]}]"
