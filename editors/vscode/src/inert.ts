/** Keeps outside text harmless in the parts of VS Code that would act on it. */
import { MarkdownString } from "vscode";

const ZERO_WIDTH_SPACE = "\u200b";

/** For a notification or an input box, where `[label](command:…)` becomes a working link. */
export function withoutLinks(text: string): string {
  return text.replaceAll("](", `]${ZERO_WIDTH_SPACE}(`);
}

/** For a quick pick or a code lens, where `$(name)` becomes an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", `$${ZERO_WIDTH_SPACE}(`);
}

/** For a hover, which fetches images. Code is set apart in parts of its own, so `vec![…]` stays as it is. */
export function withoutImages(markdown: string): MarkdownString[] {
  const parts: MarkdownString[] = [];
  const prose = (text: string) => new MarkdownString(text.replaceAll("![", `!${ZERO_WIDTH_SPACE}[`));
  let end = 0;
  for (const fence of markdown.matchAll(/^(`{3,})([\w+#-]*)\n([^]*?)\n\1$/gm)) {
    parts.push(prose(markdown.slice(end, fence.index)));
    parts.push(new MarkdownString().appendCodeblock(fence[3] ?? "", fence[2]));
    end = fence.index + fence[0].length;
  }
  return [...parts, prose(markdown.slice(end))].filter((part) => part.value.trim());
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
