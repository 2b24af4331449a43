"""Counting tokens, with tiktoken's vocabulary and without."""

import socket
from concurrent.futures import Future

import pytest
import tiktoken
from support.replies import ONE, WHOLE

from cli_engineer.models import tokens
from cli_engineer.models.tokens import TokenCounter

CODE = "def add(a, b):\n    return a + b\n"
CL100K_TOKENS_OF_CODE = 12


@pytest.fixture
def vocabulary(monkeypatch):
    """A download that has not finished until the test says so."""
    download = Future()
    monkeypatch.setattr(tokens, "_vocabulary", lambda: download)
    return download


@pytest.fixture
def one_token_a_byte():
    ranks = {bytes([byte]): byte for byte in range(256)}
    special = {"<|endoftext|>": 256}
    return tiktoken.Encoding("bytes", pat_str=r"\s+(?!\S)|\s+|\S+", mergeable_ranks=ranks, special_tokens=special)


def test_the_estimate_errs_upwards_but_not_by_much(vocabulary):
    assert CL100K_TOKENS_OF_CODE <= TokenCounter().count([CODE]) <= 1.5 * CL100K_TOKENS_OF_CODE


def test_dense_text_is_not_taken_for_four_characters_a_token(vocabulary):
    assert TokenCounter().count(["日本語" * 100]) == 450
    assert TokenCounter().count(["0.25,7," * 100]) == 600


@pytest.mark.parametrize(("reported", "expected"), [(900, 1800), (450, 900), (1, 600), (10**6, 2400), (0, 1200)])
def test_reported_usage_corrects_the_estimate_within_bounds(vocabulary, reported, expected):
    counter = TokenCounter()
    counter.correct(["0.25,7," * 100], reported)
    assert counter.count(["0.25,7," * 200]) == expected


def test_the_vocabulary_takes_over_once_it_is_there(vocabulary, one_token_a_byte):
    counter = TokenCounter()
    assert counter.count([CODE]) < len(CODE)
    vocabulary.set_result(one_token_a_byte)
    assert counter.count([CODE]) == len(CODE)


def test_any_text_can_be_counted(vocabulary, one_token_a_byte):
    texts = ["<|endoftext|>", " " * 1_000_000]
    assert TokenCounter().count(texts) == 250_003
    vocabulary.set_result(one_token_a_byte)
    assert TokenCounter().count(texts) == 1_000_013


def test_a_download_that_hangs_holds_up_neither_the_run_nor_its_exit(user, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_proxy:
        user.sets(HTTPS_PROXY=f"http://127.0.0.1:{silent_proxy.getsockname()[1]}", TIKTOKEN_CACHE_DIR=str(tmp_path))
        silent_proxy.settimeout(60)
        downloads = []

        def write_once_the_download_has_begun(request):
            downloads.append(silent_proxy.accept()[0])
            return WHOLE

        user.script(planner=ONE, executor=write_once_the_download_has_begun)
        with user.spawns("build a thing", "--max-tokens", "100000") as process:
            assert process.wait(60) == 0
        with downloads[0] as download:
            assert download.recv(7) == b"CONNECT"
