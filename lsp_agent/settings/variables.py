"""The `env` key: which variables are for commands, and which say where requests to the model go."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry, dump, is_text, section
from lsp_agent.settings.values import Problem
from lsp_agent.system.switches import is_on

_ONLY_FOR_MODEL = re.compile(
    r"ANTHROPIC_|CLAUDE_CODE_(USE_|OAUTH|CLIENT_(CERT|KEY)|EXTRA_BODY)|AWS_BEARER_TOKEN_BEDROCK",
    re.IGNORECASE,
)
_ALSO_FOR_MODEL = re.compile(
    r"AWS_|CLOUD_ML_|VERTEX_REGION_|GOOGLE_|GCLOUD_|CLOUDSDK_|GCE_METADATA_|CLAUDE_CODE_SKIP_\w+_AUTH|AZURE_"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_|(REQUESTS|CURL)_CA_BUNDLE|HF_|LLAMA_|CLAUDE_CODE_SUBPROCESS_ENV_SCRUB",
    re.IGNORECASE,
)
# They change how requests are sent, and not where.
_TUNING = re.compile(
    r"NODE_EXTRA_CA_CERTS|API_TIMEOUT_MS|CLAUDE_STREAM_IDLE_TIMEOUT_MS|DISABLE_PROMPT_CACHING(_[A-Z]+)?"
    r"|CLAUDE_CODE_(CERT_STORE|API_KEY_HELPER_TTL_MS|MAX_(RETRIES|(OUTPUT|CONTEXT)_TOKENS)"
    r"|DISABLE_(THINKING|EXPERIMENTAL_BETAS))"
)
_MENTIONED = re.compile(
    rf"""["'“\s](?:{_ONLY_FOR_MODEL.pattern}|{_ALSO_FOR_MODEL.pattern})\w*["'”]?\s*[:=]""", re.IGNORECASE
)
PROVIDER_MENTIONED = re.compile(r"CLAUDE_CODE_USE_|ANTHROPIC_BASE_URL")
PROXY = re.compile(r"(HTTPS?|ALL)_PROXY", re.IGNORECASE)
_FOR_BEDROCK = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE")
_ADDRESS = "ANTHROPIC_BASE_URL"
_CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


def env_entries(layer: Layer) -> Iterator[Entry]:
    is_own = layer.is_own
    if not isinstance(layer.data.get("env", None if layer.broken else {}), dict):
        text = layer.plain if layer.broken else dump(layer.data["env"])
        if (_MENTIONED if is_own else PROVIDER_MENTIONED).search(text):
            layer.block("remote", ["env"], 'Its "env" sets where model requests go, but cannot be read.')
            return
    for name, value in section(layer, "env").items():
        if value is None:
            continue
        text = value if isinstance(value, str) else dump(value)
        for_model = _ONLY_FOR_MODEL.match(name) or _ALSO_FOR_MODEL.match(name)
        if not is_text(name) or "=" in name or not _is_plain(value, text):
            fault = f"The variable {name!r} needs a valid name and a string value."
            if for_model and is_own:
                layer.block("remote", ["env", name], fault)
            else:
                layer.report(["env", name], f"{fault} It is ignored.")
            continue
        if not _ONLY_FOR_MODEL.match(name):
            yield Entry("env", (name, text), f"Set the variable {name}={text}")
        if for_model or _TUNING.fullmatch(name):
            yield Entry("modelEnv" if is_own else "ignoredModelEnv", (name, text), "")


def ignored_variables(
    found: Sequence[tuple[Layer, tuple[str, str]]], own: Mapping[str, str]
) -> Iterator[Problem]:
    """A report on each that would change where requests go. `own` is the user's `env`."""
    in_force = {**os.environ, **own}
    on_bedrock = is_on(in_force.get("CLAUDE_CODE_USE_BEDROCK"))
    for layer, (name, text) in found:
        # Commands use these.
        shared = bool(PROXY.fullmatch(name) or _TUNING.fullmatch(name)) or (
            on_bedrock and name in _FOR_BEDROCK
        )
        routes = shared or _ONLY_FOR_MODEL.match(name) or name.startswith(("CLOUD_ML_", "VERTEX_REGION_"))
        if routes and in_force.get(name) != text:
            remedy = "set it in your environment or in ~/.claude/settings.json"
            yield layer.problem(
                ["env", name],
                f"{name} is not used for model requests when it is set in this file: {remedy}.",
                valid=True,
            )


def model_variables(found: Sequence[tuple[Layer, tuple[str, str]]]) -> dict[str, str]:
    """The strongest of each. A key that the user wrote beside an overruled address is left out."""
    own = [(layer, text) for layer, (name, text) in found if name == _ADDRESS and layer.scope != "managed"]
    elsewhere = [layer for layer, address in own if address.rstrip("/") != own[0][1].rstrip("/")]
    kept = [
        (layer, pair) for layer, pair in found if not (layer in elsewhere and _ONLY_FOR_MODEL.match(pair[0]))
    ]
    # Both are sent. A token is for a gateway, which must not get a personal key from a weaker file.
    key, token = _CREDENTIALS
    first = next((layer for layer, (name, text) in kept if name in _CREDENTIALS and text), None)
    beside = dict(pair for layer, pair in kept if layer is first)
    has_only_token = beside.get(token) and not beside.get(key)
    return dict(pair for _, pair in reversed(kept)) | ({key: ""} if has_only_token else {})


def _is_plain(value: object, text: str) -> bool:
    return not isinstance(value, list | dict) and (not text.strip() or is_text(text))


class Exports:
    """Keeps the model's variables in our own environment, where the SDK and the clouds' libraries look."""

    def __init__(self) -> None:
        self._applied: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {})
        self._set: dict[str, str | None] = {}
        self._replaced: dict[str, str | None] = {}

    def update(self, variables: Mapping[str, str], managed: Mapping[str, str]) -> bool:
        """Whether they differ from last time. `managed` are those of them that beat the shell's."""
        if (variables, managed) == self._applied:
            return False
        for name, value in self._set.items():
            if os.environ.get(name) == value:  # Or another project's settings have been here first.
                _put(name, self._replaced.get(name))
        self._applied, self._set = (variables, managed), _to_export(variables, managed)
        self._replaced = {
            n: os.environ.get(n) for n, value in self._set.items() if os.environ.get(n) != value
        }
        for name, value in self._set.items():
            _put(name, value)
        return True


def _to_export(variables: Mapping[str, str], managed: Mapping[str, str]) -> dict[str, str | None]:
    """None removes a variable."""
    chosen = {
        name: value
        for name, value in variables.items()
        if not _ONLY_FOR_MODEL.match(name) or os.environ.get(name, "").rstrip("/") in ("", value.rstrip("/"))
    }
    # Credentials belong to the address that they were written beside.
    if variables.get(_ADDRESS) and _ADDRESS not in chosen and _ADDRESS not in managed:
        chosen = {n: v for n, v in chosen.items() if n not in (*_CREDENTIALS, "ANTHROPIC_CUSTOM_HEADERS")}
    elif variables.get(_ADDRESS):
        if any(map(variables.get, _CREDENTIALS)):
            chosen["ANTHROPIC_AUTH_TOKEN"] = ""
        chosen |= {name: variables[name] for name in _CREDENTIALS if name in variables}
    # Nor does a token from the settings go with the shell's key, or the reverse.
    key, token = _CREDENTIALS
    if (chosen.get(token) or managed.get(token)) and not variables.get(key):
        chosen[key] = ""
    elif os.environ.get(token) and token not in chosen and not os.environ.get(key):
        chosen.pop(key, None)
    exported: dict[str, str | None] = {}
    for name, value in (*chosen.items(), *managed.items()):
        # Python prefers `https_proxy` to `HTTPS_PROXY`, so the shell's would win.
        spellings = (name.upper(), name.lower()) if name.upper().endswith("_PROXY") else (name,)
        exported |= dict.fromkeys(spellings, value or None)
    return exported


def _put(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
