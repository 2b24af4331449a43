import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.replies import FENCE, block, delete
from support.wire import delta

from cli_engineer.artifacts.edits.blocks import Action, fence_in_place_of_a_block, parse
from cli_engineer.models.adapters.chat_completions import StreamedReply
from cli_engineer.models.adapters.protocol import Listener

README = f"{FENCE}sh\nmake\n{FENCE}\nThen:\n{FENCE}sh\nmake test\n{FENCE}\n"
OWN_TAGS = 'USAGE = "p <path>"\nEND = "</artifact>"\nv = a[b[0]]>1\nT = "<think>x</think> &amp;"\n'
NESTED = block("inner.py", "x = 1\n")


def files(reply, **options):
    return {found.name: None if found.flaw else found.body for found in parse(reply, **options).blocks}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('<artifact filename="a">\nx\nNext:\n' + block("b", "y\n"), {"a": None, "b": "y\n"}),
        ('<artifact filename="a">\nx = 1\n', {"a": None}),
        (block("c.json", f'{FENCE}json\n{{"a": 1}}\n{FENCE}\n'), {"c.json": '{"a": 1}\n'}),
        (block("c.json", '<file>\n{"a": 1}\n</file>\n'), {"c.json": '{"a": 1}\n'}),
        (block("c.json", '<![CDATA[{"a": 1}]]>\n'), {"c.json": '{"a": 1}'}),
        (block("c.xml", "<file>\nx\n</file>\n"), {"c.xml": "<file>\nx\n</file>\n"}),
        (block("README.md", README), {"README.md": README}),
        (block("p.py", OWN_TAGS), {"p.py": OWN_TAGS}),
        (block("doc.md", f"<![CDATA[\n{NESTED}]]>\n"), {"doc.md": NESTED}),
        (block("a.txt", "one\n</artifact>\ntwo\n"), {"a.txt": None}),
        (f"<think>{block('old.py', 'draft')}</think>{block('new.py', 'x')}", {"new.py": "x"}),
        (f"So.\n<think>{block('old.py', 'draft')}</think>{block('new.py', 'x')}", {"new.py": "x"}),
        (f"<think>ok\n{block('new.py', 'x')}", {"new.py": "x"}),
        (block("**main.py**", "x") + block("`__init__.py`", ""), {"main.py": "x", "__init__.py": ""}),
        ("<artifact type=python filename='a b.py'/>", {"a b.py": ""}),
        (f'<artifact filename="a.py">\n{FENCE}python\nx = 1\n{FENCE}', {"a.py": "x = 1\n"}),
        ('Use `<artifact filename="x">` for files.', {}),
    ],
)
def test_replies_as_models_write_them(reply, expected):
    assert files(reply) == expected


def test_a_fence_does_not_close_a_block_in_a_reply_that_was_cut():
    assert files(f'<artifact filename="a.py">\n{FENCE}python\nx = 1\n{FENCE}', cut_short=True) == {"a.py": None}


def test_hunks_make_a_block_an_edit_even_without_the_action():
    assert parse(block("a", "<<<<<<< SEARCH\nx\n=======\ny\n>>>>>>> REPLACE\n")).blocks[0].action is Action.EDIT


def test_a_bare_fence_counts_only_when_it_is_the_only_code():
    code, usage = f"{FENCE}python\nx = 1\n{FENCE}\n", f"{FENCE}sh\npython a.py\n{FENCE}\n"
    assert [fence_in_place_of_a_block(text, "a.py") for text in (code, code + usage, code + code)] == [
        "x = 1\n",
        "x = 1\n",
        None,
    ]


TROUBLE = [
    "</artifact>",
    '<artifact filename="z">',
    "<![CDATA[",
    "]]>",
    FENCE,
    "<think>",
    "</think>",
    "\n",
    "\r\n",
    " ",
]
CONTENT = st.lists(st.sampled_from(TROUBLE) | st.text(max_size=4), max_size=12).map(lambda parts: "".join(parts) + "\n")


@given(CONTENT)
def test_any_content_survives_a_round_trip_or_is_refused(content):
    found = files(block("f.txt", f"<![CDATA[\n{content}]]>\n"))
    assert found["f.txt"] in (content, None)


@given(st.text(st.characters(exclude_characters="<`~")).map(lambda text: text + "\n"))
def test_plain_content_always_survives(content):
    assert files(f"Here:\n{block('f.txt', content)}Done.") == {"f.txt": content}


@given(CONTENT, st.sets(st.integers(0, 200)))
def test_any_split_of_the_stream_gives_the_same_blocks(content, cuts):
    reply, draft = block("a.txt", content) + block("b.txt", "b\n"), StreamedReply(Listener())
    edges = [0, *sorted(cuts), len(reply) + 200]
    for at in range(len(edges) - 1):
        draft.add(json.loads(json.dumps(delta(content=reply[edges[at] : edges[at + 1]]))))
    draft.add(delta("stop"))
    assert parse(draft.finish("model", "").reply.text) == parse(reply)


def test_a_block_in_reasoning_that_only_has_its_closing_tag_is_not_acted_on():
    reply = f"Maybe {delete('old.py')}No.\n</think>\n{block('a.py', '')}"
    assert [found.name for found in parse(reply).blocks] == ["a.py"]
    assert len(parse(block("a.py", "") + "It strips all up to </think>\nand more.").blocks) == 1
