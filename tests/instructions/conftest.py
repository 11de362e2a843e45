"""The loader, the catalog and the linter over a scratch project, with the real settings and rules."""

import pytest

from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.memory import Memory
from lsp_agent.instructions.skills import Catalog
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import SettingsSource


def instructions_for(root):
    source = SettingsSource(root)
    return Instructions(source, Policy(source, lambda: ()).readable)


@pytest.fixture
def instructions(project):
    return instructions_for(project)


@pytest.fixture
def memory(project):
    return Memory(SettingsSource(project))


@pytest.fixture
def catalog(instructions):
    return Catalog(instructions.source, instructions.readable)


def trust(source, wants):
    source.want(wants)
    source.grant_trust()
