// Bundles the extension and its webviews into dist/, with the licences of what they contain.
import { build } from "esbuild";
import fs from "node:fs";
import path from "node:path";

fs.rmSync("dist", { recursive: true, force: true });
const common = { bundle: true, minify: true, metafile: true, outdir: "dist", logLevel: "warning" };
const results = await Promise.all([
  build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] }),
  build({
    ...common,
    entryPoints: ["chat", "context"].flatMap((page) =>
      ["main.ts", "style.css"].map((file) => ({ in: `webview/${page}/${file}`, out: page })),
    ),
    loader: { ".ttf": "file" },
  }),
]);

const inputs = results.flatMap((result) => Object.keys(result.metafile.inputs));
const packages = new Set(
  inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
);
const licences = [...packages].sort().flatMap((folder) =>
  fs
    .readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => `${folder}\n\n${fs.readFileSync(path.join(folder, name), "utf8")}`),
);
fs.writeFileSync("dist/THIRD-PARTY.txt", licences.join("\n\n"));
fs.copyFileSync("../../LICENSE", "LICENSE");
