from tests.agent.conftest import agent, free_agent  # noqa: F401
