/** The page of a webview, under a policy that lets it load our own script, style and font, and nothing else. */
import { randomUUID } from "node:crypto";
import { Uri, type Webview } from "vscode";

export function loadPage(webview: Webview, extension: Uri, name: "chat" | "context"): void {
  const dist = Uri.joinPath(extension, "dist");
  const address = (file: string) => webview.asWebviewUri(Uri.joinPath(dist, file)).toString();
  const nonce = randomUUID();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
  webview.html = `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="${address(`${name}.css`)}">
<title>Agent ${name}</title>
</head>
<body><script nonce="${nonce}" src="${address(`${name}.js`)}"></script></body>
</html>`;
}
