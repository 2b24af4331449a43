"""The EventBus on its own."""

import pytest

from cli_engineer.core.bus import EventBus
from cli_engineer.core.secrets import Secrets
from cli_engineer.errors import StorageError


def test_a_subscriber_that_raises_does_not_stop_the_others(caplog):
    bus, heard = EventBus(secrets=Secrets(["dummy-4711-dummy"])), []
    bus.subscribe(lambda event: 1 / 0)
    bus.subscribe(lambda event: heard.append((event.span, event.parent, event.message)))
    bus.span().child("step", "a/b").notice("key dummy-4711-dummy")
    assert heard == [("run/step:a%2Fb", "run", Secrets(["dummy-4711-dummy"]).mask("key dummy-4711-dummy"))]
    assert "ZeroDivisionError" in caplog.text and "4711" not in heard[0][2]


def test_nobody_hears_of_an_event_that_the_journal_could_not_take():
    def full(event):
        raise StorageError("full")

    bus, heard = EventBus(full), []
    bus.subscribe(heard.append)
    with pytest.raises(StorageError):
        bus.span().notice("x")
    assert not heard
