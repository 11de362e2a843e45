"""A language server that pushes diagnostics, and for a text with STALE in it, those of an older version."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server = LanguageServer("pushing", "1")


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def judge(params):
    document = server.workspace.get_text_document(params.text_document.uri)
    top = types.Position(line=0, character=0)
    broken = types.Diagnostic(
        range=types.Range(start=top, end=top),
        message="It is broken.",
        severity=types.DiagnosticSeverity.Error,
    )
    server.text_document_publish_diagnostics(
        types.PublishDiagnosticsParams(
            uri=document.uri,
            version=document.version - 1 if "STALE" in document.source else document.version,
            diagnostics=[broken] if "BROKEN" in document.source else [],
        )
    )


if __name__ == "__main__":
    server.start_io()
