"""Where an organisation's settings are: files, a macOS profile, or the Windows registry."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from lsp_agent.settings.layers import Layer, parse_layer
from lsp_agent.settings.values import Origin

MAIN_FILE = "managed-settings.json"
DROP_INS = "managed-settings.d"
PROFILES = Path("/Library/Managed Preferences")
_PROFILE = "com.anthropic.claudecode.plist"
_REGISTRY_KEY = r"SOFTWARE\Policies\ClaudeCode"


def drop_in_files(folder: Path) -> list[Path]:
    """From last to first, which is strongest first."""
    try:
        names = sorted(os.listdir(folder), reverse=True)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError:
        return [folder]  # Reading it fails too, and that is reported.
    return [folder / name for name in names if name.endswith(".json") and not name.startswith(".")]


def device_layers() -> list[Layer]:
    """What device management has put in place, strongest first."""
    if sys.platform == "darwin":
        paths = (PROFILES / os.environ.get("USER", "") / _PROFILE, PROFILES / _PROFILE)
        return [profile_layer(path) for path in dict.fromkeys(paths) if path.exists()]
    layers: list[Layer] = []
    if sys.platform == "win32":
        import winreg

        for name, hive in (("HKLM", winreg.HKEY_LOCAL_MACHINE), ("HKCU", winreg.HKEY_CURRENT_USER)):
            with suppress(FileNotFoundError), winreg.OpenKey(hive, _REGISTRY_KEY) as key:
                text = str(winreg.QueryValueEx(key, "Settings")[0])
                layers.append(
                    parse_layer("managed", Origin(f"registry key {name}\\{_REGISTRY_KEY}", None, text))
                )
    return layers


def profile_layer(path: Path) -> Layer:
    import plistlib
    from xml.parsers.expat import ExpatError

    try:
        text = json.dumps(plistlib.loads(path.read_bytes()), default=str)
    except (OSError, ValueError, ExpatError) as error:
        layer = Layer("managed", Origin(str(path), path))
        layer.block("model", [], f"This profile cannot be read: {error}.")
        return layer
    return parse_layer("managed", Origin(str(path), path, text))
