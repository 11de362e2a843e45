"""The one check on file text that goes to the model without a question."""

from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.settings import configure


async def test_secrets_and_guarded_files_are_not_quoted(project, home, service):
    configure(home, permissions={"deny": ["Read(private/**)"], "ask": ["Read(*.csv)"]})
    write(project, {".env": "", "private/a.txt": "", "b.csv": "", "a.py": ""})
    (project / "link.txt").symlink_to(".env")
    async with running_agent(project) as agent:
        may_quote = agent.session.agent.guards.files.may_quote
        names = [".env", "private/a.txt", "b.csv", "link.txt", "a.py", ".env.example"]
        assert [name for name in names if may_quote(project / name)] == names[-2:]
        assert not may_quote(project / ".env", project / "a.py")
        agent.session.choices.choose(rules=["Read(.env)"])
        assert may_quote(project / ".env")
        write(home, {".claude/settings.json": '{"permissions": {"deny": ["Read(a.py)"'})
        assert not may_quote(project / "a.py")
