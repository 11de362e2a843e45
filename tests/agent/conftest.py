import pytest

from tests.support.agent import running_agent


@pytest.fixture
async def agent(project, service):
    async with running_agent(project) as driver:
        yield driver


@pytest.fixture
async def free_agent(project, service):
    """One that needs no approvals."""
    async with running_agent(project, permission_mode="bypassPermissions") as driver:
        yield driver
