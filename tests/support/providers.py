"""What the tests of single providers share."""

from support.replies import call
from support.service import Reply

OWN_KEY = "own-key-0123456789"
LOOKS = Reply("Looking.", call("list_files", path=".").calls, reasoning="Let me think.")


def said(request):
    """The model's messages that called a tool."""
    return [message for message in request.body["messages"] if message.get("tool_calls")]
