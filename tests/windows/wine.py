"""Windows's Python under Wine, with the tests' temporary folder as drive T:."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

CHECKOUT = Path(__file__).resolve().parents[2]
PYTHON = r"P:\python.exe"
BASH = r"P:\Library\usr\bin\bash.exe"
# Wine sets the home folder itself, so it is changed from within.
LAUNCH = """import json, os, runpy, sys
os.environ.update(json.loads(sys.argv.pop(1)))
runpy.run_module("lsp_agent", run_name="__main__")"""


class Wine:
    def __init__(self, tools, drive):
        self.tools, self.drive, self.prefix = tools, drive, tools / "prefix"

    @contextmanager
    def running(self):
        self.prefix.mkdir(exist_ok=True)
        if not (self.prefix / "system.reg").exists():
            self._call("sh", "-c", "wineboot --init && wineserver --wait")
        for letter, folder in {"p": self.tools / "python", "s": CHECKOUT, "t": self.drive}.items():
            (link := self.prefix / f"dosdevices/{letter}:").unlink(missing_ok=True)
            link.symlink_to(folder)
        # Wine's own services start now, or they would hold the first test's pipes open.
        self._call("sh", "-c", "wineserver --kill; wineserver --persistent && wineboot")
        try:
            yield self
        finally:
            self._call("wineserver", "--kill")

    def _call(self, *command):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run([*self._inside(self.drive), *command], check=True, **quiet)

    def _inside(self, folder):
        """Debian's folder is the root, and nothing of the environment is passed on."""
        variables = {
            "PATH": "/usr/bin",
            "HOME": self.drive,
            "XDG_RUNTIME_DIR": self.drive,
            "LANG": "C.UTF-8",
            "WINEPREFIX": self.prefix,
            "WINEDEBUG": "-all",
            # The device manager would be asked at each look at a file. The desktop would outlive a test.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winedevice.exe,explorer.exe=",
            "PYTHONPATH": "S:\\",
        }
        (shared := self.tools / "tmp").mkdir(exist_ok=True)
        command = [
            "bwrap",
            "--new-session",
            "--clearenv",
            "--dev",
            "/dev",
            "--proc",
            "/proc",
            "--bind",
            shared,
            "/tmp",
        ]
        for name in ("usr", "etc", "bin", "lib", "lib64"):
            command += ["--ro-bind", self.tools / "debian" / name, f"/{name}"]
        for place in (CHECKOUT, self.tools, self.drive):
            command += ["--bind", place, place]
        for name, value in variables.items():
            command += ["--setenv", name, value]
        return [*map(str, command), "--chdir", str(folder)]

    def python(self, folder, *arguments):
        return [*self._inside(folder), "wine", PYTHON, "-P", *arguments]

    def agent(self, folder, variables):
        return self.python(folder, "-c", LAUNCH, json.dumps(variables))

    def path(self, path):
        return "T:\\" + "\\".join(path.relative_to(self.drive).parts)

    def uri(self, path):
        """As VS Code writes it."""
        return "file:///t%3A/" + quote(path.relative_to(self.drive).as_posix())

    def path_of(self, uri):
        drive, _, rest = unquote(urlsplit(uri).path).partition(":/")
        assert drive.lower() == "/t", uri
        return self.drive / rest
