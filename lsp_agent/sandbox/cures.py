"""What to do about a sandbox that does not start on Linux, from its error and the system's settings."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from lsp_agent.sandbox.confinement import Unavailable
from lsp_agent.system.programs import find_program

_INSTALL = {"apt-get": "install", "dnf": "install", "zypper": "install", "pacman": "-S", "apk": "add"}
_SYSCTLS = {"kernel.unprivileged_userns_clone": 1, "user.max_user_namespaces": 15000}
_CONTAINER_MARKS = (".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io", ".flatpak-info")
_REFUSED = re.compile(r"namespace|uid map|not permitted|permission denied", re.IGNORECASE)
_APPARMOR = """\
AppArmor denies user namespaces to programs without a profile. Save this as /etc/apparmor.d/bwrap:
  abi <abi/4.0>,
  profile bwrap "{program}" flags=(unconfined) {{
    userns,
  }}
Then run `sudo apparmor_parser --replace /etc/apparmor.d/bwrap`."""


def cure_for(error: Unavailable) -> str:
    return error.cure or (cure_on_linux(str(error)) if sys.platform == "linux" else "")


def cure_on_linux(reason: str, system: Path = Path("/")) -> str:
    """Empty if none is known. `system` is the root of the files to look at."""

    def sysctl(name: str) -> str:
        with suppress(OSError):
            return (system / "proc/sys" / name.replace(".", "/")).read_text().strip()
        return ""

    release = sysctl("kernel.osrelease")
    if release.endswith("-Microsoft"):
        return "WSL 1 has no namespaces. In Windows, run `wsl --set-version DISTRIBUTION 2`."
    if not (bubblewrap := find_program("bwrap")):
        return _install("bubblewrap")
    if "libseccomp" in reason:
        return _install("libseccomp2" if find_program("apt-get") or find_program("zypper") else "libseccomp")
    if release and [int(number) for number in re.findall(r"\d+", release)[:2]] < [5, 12]:
        return f"The sandbox needs Linux 5.12 or later, and this is {release}."
    if "mount proc" in reason:
        return (
            "A container forbids a new /proc. Set `sandbox.enableWeakerNestedSandbox` in your user settings. "
            "Commands can then list the container's processes."
        )
    if not _REFUSED.search(reason):
        return ""
    for name, value in _SYSCTLS.items():
        if sysctl(name) == "0":
            return (
                f"User namespaces are turned off. Run `sudo sysctl {name}={value}`, "
                "and put that setting in a file in /etc/sysctl.d to keep it."
            )
    if any((system / mark).exists() for mark in _CONTAINER_MARKS):
        return (
            "This container forbids user namespaces. Docker allows them with these options, which weaken "
            "the container itself: `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
        )
    if sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
        return _APPARMOR.format(program=os.path.realpath(bubblewrap))
    return (
        "User namespaces are blocked here for an unknown reason. Start the editor outside any other sandbox."
    )


def _install(package: str) -> str:
    manager = next(filter(find_program, _INSTALL), None)
    if not manager:
        return f"Install the package {package}."
    return f"Run `sudo {manager} {_INSTALL[manager]} {package}`."
