"""Every test gets a scratch home. Those that need a model get a strict one on a loopback port."""

import os
from unittest import mock

import pytest

from tests.support import scratch
from tests.support.service import Service
from tests.support.service_http import Handler


@pytest.fixture(scope="session", autouse=True)
def _nothing_of_the_user(tmp_path_factory):
    """Covers fixtures of a wider scope than one test, which are set up before `home`."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(scratch.is_inherited, list(os.environ)):
            patch.delenv(name)
        for name, value in scratch.home_variables(tmp_path_factory.mktemp("home")).items():
            patch.setenv(name, value)
        tokenizer = scratch.fill_tokenizer_cache(tmp_path_factory.mktemp("tiktoken"))
        patch.setenv("TIKTOKEN_CACHE_DIR", str(tokenizer))
        yield


@pytest.fixture(autouse=True)
def _own_environment():
    """The agent exports the settings' variables into this process, and remembers a helper's keys."""
    with mock.patch.dict(os.environ), mock.patch("lsp_agent.system.credentials._FETCHED", []):
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    for name, value in scratch.home_variables(folder).items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def service_handler():
    return Handler


@pytest.fixture
def service(service_handler, monkeypatch):
    """A test that expects a refusal checks `service.refused`, and then clears it."""
    with Service(service_handler) as running:
        for name, value in running.variables.items():
            monkeypatch.setenv(name, value)
        yield running
    assert not running.refused, f"The service refused a request: {running.refused}"


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """A machine on which bubblewrap may not make namespaces."""
    program = tmp_path / "broken" / "bwrap"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
