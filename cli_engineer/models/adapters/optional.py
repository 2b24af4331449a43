"""The parts of a request that it can do without. One that a service refuses is left out from then on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from cli_engineer.core.records.base import Json
from cli_engineer.models.faults import Cause, ModelError


class OptionalParts:
    """Those of one request."""

    def __init__(self, refused: frozenset[str]) -> None:
        self._refused = refused
        self._signs: dict[str, str] = {}
        """For each part that is used, a word by which an error would point to it."""
        self._schema: str | None = None

    def was_refused(self, part: str) -> bool:
        return part in self._refused

    def use(self, part: str, sign: str = "") -> bool:
        """Whether the request may have this part. An error that has `sign` in it is blamed on the part."""
        if part not in self._refused:
            self._signs[part] = sign or part.rpartition(".")[2]
        return part not in self._refused

    def add(self, body: Json, path: str, value: object, sign: str = "") -> None:
        """Set a parameter, such as `reasoning.effort`, unless its value is None or it has been refused."""
        if value is None or not self.use(path, sign):
            return
        *parents, name = path.split(".")
        for parent in parents:
            body = body.setdefault(parent, {})
        body[name] = value

    def add_schema(self, body: Json, path: str, value: Json) -> None:
        """Servers reject a schema in many words, so it takes the blame that nothing else does."""
        self.add(body, path, value)
        self._schema = None if path in self._refused else path

    def to_blame(self, error: str) -> str | None:
        """The part that the error names most exactly."""
        text = _plain(error)
        named = [part for part in self._signs if _plain(part) in text]
        hinted = [part for part, sign in self._signs.items() if _plain(sign) in text]
        within_a_named_table = [part for part in self._signs if _plain(part.partition(".")[0]) in text]
        return max(named or hinted or within_a_named_table, key=len, default=self._schema)


class Refusals:
    """What one endpoint has refused."""

    def __init__(self, known: Iterable[str]) -> None:
        self._confirmed = frozenset(known)
        """Those without which a request has been answered."""
        self._suspected = frozenset[str]()

    @contextmanager
    def attempt(self) -> Iterator[OptionalParts]:
        """For a block that builds and sends a request. A rejection that a part explains becomes Cause.PARAMETER."""
        left_out = self._confirmed | self._suspected
        parts = OptionalParts(left_out)
        try:
            yield parts
        except ModelError as error:
            if error.cause is not Cause.REJECTED:
                raise
            culprit = parts.to_blame(str(error))
            if culprit is None:
                self._suspected = frozenset()  # leaving them out did not help
                raise
            self._suspected |= {culprit}
            raise ModelError(Cause.PARAMETER, f"`{culprit}` was refused and is now left out") from error
        self._confirmed |= left_out


def _plain(text: str) -> str:
    """So that `reasoningEffort` is `reasoning_effort`."""
    return text.lower().replace("_", "")
