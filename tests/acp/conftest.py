import pytest

from tests.acp.client import Client


@pytest.fixture
async def connect(project, service):
    """Starts `lsp-agent acp`. Each must exit with 0 once its input is closed."""
    clients = []

    async def start(**options):
        clients.append(await Client.start(project, **options))
        return clients[-1]

    yield start
    for client in clients:
        await client.close()


@pytest.fixture
async def client(connect):
    return await connect()
