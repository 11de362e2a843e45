import pytest

from tests.workspace.bench import Bench


@pytest.fixture
async def bench(project):
    bench = Bench(project)
    yield bench
    await bench.shell.close()
