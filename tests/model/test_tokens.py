"""The token counter, with its vocabulary and without. No test here lets a download begin."""

import threading

import pytest
import tiktoken

from lsp_agent.model.tokens import DEFAULT_RATIO, Counter
from tests.support.scratch import fill_tokenizer_cache


@pytest.fixture
def download(monkeypatch, tmp_path):
    """An empty cache, and a download that hangs until `release` is set and then fails."""

    def hang(name):
        hang.started.set()
        hang.release.wait()
        raise OSError("no network")

    hang.started, hang.release = threading.Event(), threading.Event()
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "tiktoken"))
    monkeypatch.setattr(tiktoken, "get_encoding", hang)
    yield hang
    hang.release.set()


def test_a_cached_vocabulary_is_used_even_with_downloads_off():
    counter, ready = Counter(download=False), threading.Event()
    counter.start(ready.set)
    assert ready.wait(60)
    assert counter.count("hello world") == 2


@pytest.mark.parametrize("text", [" " * 1_000_000, "<|endoftext|>", "caf\udce9"], ids=len)
def test_any_text_can_be_counted(text):
    counter = Counter(download=False)
    counter.wait_if_cached()
    assert counter.ready
    assert 0 < counter.count(text) <= len(text)


def test_nothing_waits_for_a_download_and_size_stands_in(download):
    counter = Counter(download=True)
    counter.wait_if_cached()
    assert download.started.wait(60)
    assert counter.count("é" * 1300) * DEFAULT_RATIO == pytest.approx(1000, abs=2)


def test_with_downloads_off_a_damaged_vocabulary_is_not_fetched_again(download, tmp_path):
    for file in fill_tokenizer_cache(tmp_path / "tiktoken").iterdir():
        file.write_text("damaged")
    counter = Counter(download=False)
    counter.wait_if_cached()
    assert not counter.ready
    assert not download.started.is_set()
