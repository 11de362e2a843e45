from tests.workspace.conftest import bench  # noqa: F401
