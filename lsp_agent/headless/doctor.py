"""`lsp-agent doctor`: checks the installation and the user's set-up, and says how to fix what is wrong."""

import asyncio
from contextlib import closing
from pathlib import Path

from lsp_agent.api.options import Options
from lsp_agent.commands.setup_report import AREAS
from lsp_agent.headless.terminal import inert
from lsp_agent.host import Host
from lsp_agent.log.store import Store
from lsp_agent.model import allowed, catalog, local, tokens
from lsp_agent.model.client import Client
from lsp_agent.model.types import ModelRequest, Update, Waiting
from lsp_agent.permissions.policy import Policy
from lsp_agent.permissions.sandbox_files import SandboxFiles
from lsp_agent.sandbox.access import Access
from lsp_agent.sandbox.confinement import Setup, Unavailable
from lsp_agent.sandbox.cures import cure_for
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.storage import usage
from lsp_agent.system import processes
from lsp_agent.system.errors import UserError
from lsp_agent.system.programs import find_program
from lsp_agent.workspace.disk import DiskWorkspace
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.sandboxed.commands import SandboxedCommands
from lsp_agent.workspace.search import ripgrep

PROBE = [{"role": "user", "content": [{"type": "text", "text": "Say OK."}]}]
PROBE_SECONDS = 60
NAMED = 12  # Of the things that work in one area.


class Degraded(UserError):
    """The agent works, but less well than it could."""


class Skipped(UserError):
    """The user did not ask for this check."""


def run(may_request: bool = True) -> int:
    """Print a line for each check. The exit code is 1 if any failed."""
    return asyncio.run(Doctor(Path.cwd().resolve(), may_request).run())


class Doctor:
    """Each check returns what it found, or raises an error that says what to do."""

    def __init__(self, root: Path, may_request: bool = True) -> None:
        self._may_request = may_request
        self._root = root
        self._source = SettingsSource(root)
        settings = self._source.exported()
        self._model = allowed.choose([settings.model] if settings.model else [], settings)
        self._client = Client(self._source)
        self._failed: list[str] = []
        self._noted: list[str] = []

    async def run(self) -> int:
        checks = (
            self.credentials,
            self.model,
            self.git,
            self.ripgrep,
            self.settings,
            self.sandbox,
            self.store,
            self.tokenizer,
        )
        try:
            for check in checks:
                try:
                    verdict, text = "ok", await check()
                except Skipped as error:
                    verdict, text = "skip", str(error)
                except Degraded as error:
                    verdict, text = "note", str(error)
                except UserError as error:
                    verdict, text = "FAIL", str(error)
                self._tell(verdict, check.__name__, text)
            if "store" not in self._failed:
                await self._set_up()
        finally:
            await self._client.close()
        if self._failed:
            self._tell("FAIL", "verdict", f"Fix these first: {', '.join(self._failed)}.")
        elif self._noted:
            self._tell("note", "verdict", f"It works, apart from the notes on: {', '.join(self._noted)}.")
        else:
            self._tell(
                "ok",
                "verdict",
                "Everything works." if self._may_request else "Everything that was checked works.",
            )
        return 1 if self._failed else 0

    def _tell(self, verdict: str, name: str, text: str) -> None:
        if verdict in ("FAIL", "note"):
            (self._failed if verdict == "FAIL" else self._noted).append(name)
        print(f"{verdict:<6}{name:<13}" + inert(text).replace("\n", "\n" + " " * 19), flush=True)

    async def _set_up(self) -> None:
        host = Host(lambda session, event: None, Options(interactive=False, editor=False), Flags())
        try:
            checkout = host.open_project(DiskWorkspace(self._root)).checkout
            for area in AREAS:
                found = await area(checkout)
                lines = [found.summary(NAMED)] if found.working else []
                if lines or found.faults:
                    self._tell(
                        "note" if found.faults else "ok", area.__name__, "\n".join([*lines, *found.faults])
                    )
        finally:
            await host.close()

    async def credentials(self) -> str:
        if self._model.startswith(catalog.LOCAL):
            return "A local model needs none."
        endpoint = await self._client.endpoint(self._model, print)
        endpoint.require_credentials()
        return f"Using {endpoint.credentials or 'none'} at {endpoint.address}."

    async def model(self) -> str:
        """Only a real request shows that the key, the account and the model's name are all good."""
        if self._failed:
            raise Degraded(f"{self._model} was not tried. Fix the credentials first.")
        if not self._may_request:
            raise Skipped(
                f"{self._model} was not tried. `lsp-agent doctor` sends it a request of a few tokens."
            )
        is_local = self._model.startswith(catalog.LOCAL)
        if is_local and "--hf-repo" in local.command(self._model.removeprefix(catalog.LOCAL)):
            raise Degraded(
                f"{self._model} was not tried, since that may download it. llama-server is installed."
            )
        limits = await self._client.discover(self._model, lambda update: None)
        try:
            async with asyncio.timeout(PROBE_SECONDS):
                await self._client.respond(ModelRequest(self._model, "", (), PROBE, 16), _give_up_on_retry)
        except TimeoutError:
            raise UserError(f"{self._model} gave no answer in {PROBE_SECONDS} s. Check the server.") from None
        return f"{self._model} answers. Its context window is assumed to be {limits.window:,} tokens."

    async def git(self) -> str:
        if not find_program("git"):
            raise UserError("git is not on PATH. Install it: checkpoints and the git status need it.")
        version = await self._version("git")
        if not (top := repository_root(self._root)):
            raise Degraded(
                f"{version}, but {self._root} is not in a git repository. Run `git init` if it is a project."
            )
        done = await processes.run(["git", "rev-parse", "--git-dir"], cwd=self._root, timeout=10)
        if done.code:
            raise UserError(f"git cannot use the repository {top}:\n{done.stderr.strip()}")
        return f"{version}, in the repository {top}."

    async def ripgrep(self) -> str:
        return f"{await self._version(str(ripgrep()))}, at {ripgrep()}."

    async def settings(self) -> str:
        if blocks := self._source.current().blocks:
            raise UserError("\n".join(block.reason for block in blocks))
        if problems := Policy(self._source).problems():
            kind = Degraded if all(problem.valid for problem in problems) else UserError
            raise kind("\n".join(map(str, problems)))
        return "\n".join(str(path) for path in self._source.files() if path.exists()) or "The defaults."

    async def sandbox(self) -> str:
        settings, commands = self._source.current(), SandboxedCommands()
        rules = settings.sandbox
        setup = Setup("read-only", commands.scratch, commands.scratch, weaker_nested=rules.weaker_nested)
        workspace = [self._root, *settings.additional_directories]
        files = SandboxFiles([Policy(self._source)], (), rules, self._root, (), ())
        try:
            access = Access(setup, workspace, (), (), files, rules.denied_variables, lambda blocked: "")
            await commands.check(access, processes.child_environment())
        except Unavailable as error:
            cure = cure_for(error)
            needed = rules.enabled or rules.required or settings.default_mode == "auto"
            effect = "No command runs" if rules.required else "Auto mode asks before commands"
            text = f"{effect}, as the sandbox does not work: {error}.\n{cure}".strip()
            raise (UserError if needed else Degraded)(text) from error
        finally:
            await commands.close()
        return "It passed its self-test, so auto mode can run commands without asking."

    async def store(self) -> str:
        with closing(Store(self._root)) as store:
            with store.writing() as db:
                (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise UserError(f"{store.path} is damaged. Move it aside to start a new one.\n{verdict}")
            return f"{store.folder}. Conversations: {len(store.conversations())}.\n{usage.report(store)}"

    async def tokenizer(self) -> str:
        if tokens.is_cached():
            return "Its vocabulary is in the cache."
        remedy = (
            f"It is fetched on first use from {tokens.VOCABULARY_URL}."
            if self._source.current().download_tokenizer
            else "Turn downloadTokenizer on to fetch it."
        )
        raise Degraded(
            "The tokenizer's vocabulary is not downloaded yet, so token counts for new text are estimated "
            f"from its length. {remedy}"
        )

    async def _version(self, program: str) -> str:
        done = await processes.run([program, "--version"], cwd=self._root, timeout=10)
        if done.code:
            raise UserError(f"{program} does not run. Install it again. It said: {done.stderr.strip()}")
        return done.stdout.partition("\n")[0].strip()


def _give_up_on_retry(update: Update) -> None:
    if isinstance(update, Waiting):
        failure = update.text.rpartition(" Retrying")[0]
        raise UserError(f"{failure} Check the network and ANTHROPIC_BASE_URL, or try again later.")
