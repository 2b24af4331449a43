"""Keeps secret files and values away from models, journals and commands."""

import json
import re
from collections.abc import Iterable, Mapping

from cli_engineer.core.storage import digest
from cli_engineer.errors import Refusal

_FILES = re.compile(
    r"\.env(\..+)?|.+\.env|\.envrc|.+\.(pem|key|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)"
    r"|credentials|(credentials|secrets?|service[-_]?account.*)\.(json|ya?ml|toml|ini)",
    re.IGNORECASE,
)
_TEMPLATES = (".example", ".sample", ".template", ".dist")
_FOLDERS = {".ssh", ".aws", ".gnupg"}
_NAMES = re.compile(
    r"(^|_)(API)?KEYS?($|_)|TOKEN(?!IZER)|SECRET|PASSW|_PASS$|_PWD$|CREDENTIAL|_AUTH(?!OR(_|$))|_DSN$", re.IGNORECASE
)
MODEL_KEY = re.compile(r"(OPENAI|AZURE_OPENAI|ANTHROPIC|GEMINI|OPENROUTER|DEEPSEEK|LLAMA|VLLM)_API_KEY")
_URL_PASSWORD = re.compile(r"://[^/:@\s]+:([^/@\s]+)@")
_SHAPES = re.compile(
    r"\b(?:sk-(?=[\w-]*\d)[\w-]{20,}|AKIA[0-9A-Z]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}|AIza[\w-]{35}"
    r"|xox[abp]-[\w-]{20,}|hf_[A-Za-z]{30,})"
)
_MASK = re.compile(r"\[secret:[0-9a-f]{8}\]")


def is_secret_file(path: str) -> bool:
    *folders, name = path.rstrip("/").split("/")
    return (bool(_FILES.fullmatch(name)) and not name.endswith(_TEMPLATES)) or not _FOLDERS.isdisjoint(folders)


def is_secret_name(variable: str) -> bool:
    return bool(_NAMES.search(variable)) and not variable.startswith("GIT_CONFIG_KEY_")


class Secrets:
    """Known secret values, and the masks that stand in for them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        # A short value, a plain word, a number or a path also occurs where it is no secret.
        distinctive = {v for v in values if len(v) >= 8 and not re.fullmatch(r"[a-z_]{,19}|[\d.]+|/.*", v)}
        self._values = sorted(distinctive, key=len, reverse=True)

    @classmethod
    def among(cls, *environments: Mapping[str, str]) -> "Secrets":
        pairs = [pair for environment in environments for pair in environment.items()]
        passwords = [password for _, value in pairs for password in _URL_PASSWORD.findall(value)]
        return cls([*(value.strip() for name, value in pairs if is_secret_name(name)), *passwords])

    def mask(self, text: str) -> str:
        """Hide known values, and anything shaped like a well-known kind of key."""
        for value in self._values:
            text = text.replace(value, _mask_of(value))
        return _SHAPES.sub(lambda found: _mask_of(found[0]), text)

    def mask_json(self, document: str) -> str:
        """Hide known values only: a made-up key in a model's reply must reach its file as written."""
        for value in self._values:
            document = document.replace(json.dumps(value, ensure_ascii=False)[1:-1], _mask_of(value))
        return document

    def unmask(self, new: str, old: str) -> str:
        """Put back the values that the file's `old` text holds. A secret never moves to another file."""
        if not _MASK.search(new):
            return new
        for value in [*(value for value in self._values if value in old), *_SHAPES.findall(old)]:
            new = new.replace(_mask_of(value), value)
        if stray := next((mask for mask in _MASK.findall(new) if mask not in old), None):
            raise Refusal(f"{stray} stands for a secret that this file does not hold. Read it from the environment.")
        return new


def _mask_of(value: str) -> str:
    return f"[secret:{digest(value.encode(errors='replace'))[:8]}]"
