"""A picture for a model to look at."""

from base64 import b64encode

from cli_engineer.core.records.base import Record
from cli_engineer.errors import Refusal

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
LARGEST_IMAGE = 3_750_000
"""In bytes. Encoded, that is the 5 MB that the strictest provider takes."""

_MEDIA_TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}


class Image(Record):
    """It carries its bytes, so that a run can be resumed after the file is gone."""

    name: str
    media_type: str
    base64: str

    @classmethod
    def of(cls, name: str, data: bytes) -> "Image":
        """Raises Refusal for what providers would not take."""
        if len(data) > LARGEST_IMAGE:
            raise Refusal(f"{name} is over {LARGEST_IMAGE / 1e6:g} MB. Scale it down first.")
        for signature, media_type in _MEDIA_TYPES.items():
            if data.startswith(signature):
                return cls(name=name, media_type=media_type, base64=b64encode(data).decode())
        raise Refusal(f"{name} is not a PNG, JPEG, GIF or WebP picture. Convert it first.")

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"
