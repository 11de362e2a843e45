"""`/changes` stays short, however many hunks there are."""

from tests.support.files import write
from tests.support.service import call


async def test_hunks_past_the_limits_are_counted(launch, service, project):
    write(
        project, {f"{n:02}.txt": "".join(f"{line} {'x' * 200}\n" for line in range(200)) for n in range(12)}
    )
    editor = await launch(plugin={})
    service.script(call("Bash", command="sed -i '1~4s/x/y/' *.txt"))
    await editor.ask("Change them")
    await editor.command("prompt", text="/changes")
    [output] = await editor.until(lambda: editor.of_type("output"))
    text = output["text"]
    assert "600 changes in 12 files" in text and "11.txt" in text
    assert "30 more hunks are not shown" in text and "50 hunks are not shown" in text
    assert len(text) < 60_000
