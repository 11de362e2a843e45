"""Publishes our diagnostics. The editor keeps one list for a file, and several features add to it."""

from collections.abc import Sequence
from urllib.parse import unquote

from lsprotocol import types

from lsp_agent.lsp.editor import Editor

SOURCE = "lsp-agent"


class Diagnostics:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._shown: dict[str, dict[str, Sequence[types.Diagnostic]]] = {}

    def publish(self, feature: str, uri: str, diagnostics: Sequence[types.Diagnostic]) -> None:
        """Replaces that feature's diagnostics for the file."""
        key = unquote(uri)
        by_feature = self._shown.pop(key, {}) | {feature: diagnostics}
        if merged := [each for name in sorted(by_feature) for each in by_feature[name]]:
            self._shown[key] = by_feature
        params = types.PublishDiagnosticsParams(uri=uri, diagnostics=merged)
        self._editor.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
