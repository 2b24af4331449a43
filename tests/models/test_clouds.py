"""Claude on Bedrock and Vertex, through the SDK's own clients, against a loopback server."""

import json
import struct
import zlib
from base64 import b64encode

import pytest
from support import wire
from support.providers import LOOKS, OWN_KEY
from support.replies import APPROVE, ONE, WHOLE
from support.service import Reply
from support.user import KEY, ROLES


@pytest.fixture
def cloud(user):
    """Neither library may go looking for credentials beyond this machine."""
    user.sets(**{f"CLI_ENGINEER_{name.upper()}": None for name in ROLES})
    user.sets(AWS_EC2_METADATA_DISABLED="true", GOOGLE_APPLICATION_CREDENTIALS=str(user.cwd / "absent.json"))
    user.sets(ANTHROPIC_BEDROCK_BASE_URL=user.service.root, ANTHROPIC_VERTEX_BASE_URL=user.service.url)
    user.sets(ANTHROPIC_API_KEY=KEY, AWS_REGION="eu-west-1", CLOUD_ML_REGION="global", ANTHROPIC_VERTEX_PROJECT_ID="p")
    return user


def frame(event):
    """One message of AWS's binary event stream."""
    fields = {":message-type": "event", ":event-type": "chunk", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def on_bedrock(reply):
    def answer(request):
        frames = map(frame, wire.events(request, Reply(reply) if isinstance(reply, str) else reply))
        return Reply(events=[], headers={"Content-Type": "application/vnd.amazon.eventstream"}, then=b"".join(frames))

    return answer


@pytest.mark.parametrize(
    ("credentials", "authorization"),
    [
        ({"AWS_BEARER_TOKEN_BEDROCK": OWN_KEY}, f"Bearer {OWN_KEY}"),
        ({"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": OWN_KEY}, "AWS4-HMAC-SHA256 Credential=id/"),
    ],
)
def test_bedrock(cloud, credentials, authorization):
    cloud.sets(**credentials)
    model = cloud.script(**{"": list(map(on_bedrock, [ONE, LOOKS, WHOLE, APPROVE]))})
    out = cloud.builds("-m", "bedrock", "--max-cost", "2")
    assert out.code == 0 and out.json["usage"]["cost"] > 0
    for request in model.requests:
        assert request.path == "/model/global.anthropic.claude-sonnet-5-6/invoke-with-response-stream"
        assert request.headers["authorization"].startswith(authorization) and KEY not in str(request.headers)


def test_vertex(cloud):
    cloud.sets(ANTHROPIC_CUSTOM_HEADERS=f"Authorization: Bearer {OWN_KEY}")
    model = cloud.script(**{"": [ONE, LOOKS, WHOLE, APPROVE]})
    out = cloud.builds("-m", "vertex", "--max-cost", "2")
    assert out.code == 0 and out.json["usage"]["cost"] > 0
    path = "/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-5-6:streamRawPredict"
    assert all(request.path == path and KEY not in str(request.headers) for request in model.requests)


@pytest.mark.parametrize(("name", "region"), [("bedrock", "AWS_REGION"), ("vertex", "CLOUD_ML_REGION")])
def test_missing_credentials_or_a_missing_region_get_one_message(cloud, name, region):
    cloud.sets(**{region: "us-east5"})  # the SDK remembers the credentials that it has found for a region
    out = cloud.builds("-m", name)
    assert (out.code, len(out.events("api_call_retried"))) == (3, 1) and "Sign in to your cloud account" in out.err
    cloud.sets(**{region: None})
    out = cloud.builds("-m", name)
    assert out.code == 2 and region in out.err
