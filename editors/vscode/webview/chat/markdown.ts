/** Renders Markdown from the model: no raw HTML, no images, and links only to the web and to files. */
import hljs from "highlight.js/lib/common";
import MarkdownIt, { type Token } from "markdown-it";
import { h, icon, iconButton } from "../dom";
import type { FileLinks } from "./fileLinks";
import { post } from "./host";

/** Longer code is shown plain: highlighting it again with each streamed piece would stall the prompt box. */
const HIGHLIGHT_CHARS = 20_000;
const WEB = /^https?:\/\//i;
const FILE = /^(file:\/\/\/|[a-z]:[/\\%]|(?!\/\/)[^:]+(:\d+([:-]\d+)?)?$)/i;

const markdown = new MarkdownIt({ html: false, linkify: true, highlight }).disable("image");
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (address) => WEB.test(address) || FILE.test(address);

function highlight(code: string, language: string): string {
  if (code.length > HIGHLIGHT_CHARS || !hljs.getLanguage(language)) return "";
  return hljs.highlight(code, { language, ignoreIllegals: true }).value;
}

export function codeBlock(code: string, language: string): HTMLElement {
  const marked = highlight(code, language);
  return h("pre", { tabIndex: 0 }, h("code", {}, marked ? parse(marked) : code));
}

/** Only for the output of markdown-it and highlight.js, which escape all their input. */
function parse(html: string): DocumentFragment {
  return document.createRange().createContextualFragment(html);
}

/** A text that may grow. Only its changed blocks are drawn again, so a selection in it survives. */
export class Markdown {
  readonly element = h("div.markdown");
  text = "";
  private readonly drawn: { source: string; element: HTMLElement }[] = [];

  constructor(private readonly links: FileLinks) {}

  draw(): this {
    const environment = {};
    const lines = this.text.split(/\r\n?|\n/);
    const blocks = topLevelBlocks(markdown.parse(this.text, environment));
    blocks.forEach((tokens, index) => {
      const source = lines.slice(...(tokens[0]?.map ?? [])).join("\n");
      const old = this.drawn[index];
      if (old?.source === source) return;
      const element = h("div", {}, parse(markdown.renderer.render(tokens, markdown.options, environment)));
      this.finish(element);
      if (old) old.element.replaceWith(element);
      else this.element.append(element);
      this.drawn[index] = { source, element };
    });
    for (const { element } of this.drawn.splice(blocks.length)) element.remove();
    return this;
  }

  private finish(block: HTMLElement): void {
    for (const link of block.querySelectorAll("a")) {
      const address = link.getAttribute("href") ?? "";
      link.title = markdown.normalizeLinkText(address);
      if (!WEB.test(address)) this.links.adopt(link, link.title);
    }
    for (const code of block.querySelectorAll<HTMLElement>(":not(pre, a) > code")) this.links.consider(code);
    for (const item of block.querySelectorAll("li")) tick(item);
    for (const pre of block.querySelectorAll("pre")) {
      const text = pre.textContent;
      const frame = h("div.code");
      pre.tabIndex = 0;
      pre.replaceWith(frame);
      frame.append(
        pre,
        iconButton("copy", "Copy code", () => post({ type: "copy", text })),
      );
    }
  }
}

/** Draws the `[ ]` or `[x]` that begins an item of a task list. */
function tick(item: HTMLElement): void {
  const loose = item.firstElementChild?.tagName === "P" && !item.firstChild?.nodeValue?.trim();
  const text = (loose ? item.firstElementChild : item).firstChild;
  const box = text instanceof Text && /^\[([ xX])\] /.exec(text.data);
  if (!box) return;
  const done = box[1] !== " ";
  const mark = icon(done ? "pass-filled" : "circle-large");
  text.deleteData(0, box[0].length);
  text.before(h("span.tick", { role: "img", ariaLabel: done ? "done" : "to do" }, mark));
  item.classList.add("task");
}

function topLevelBlocks(tokens: Token[]): Token[][] {
  const blocks: Token[][] = [];
  for (const token of tokens) {
    if (token.level === 0 && token.nesting >= 0) blocks.push([]);
    blocks.at(-1)?.push(token);
    // A table aligns its columns with a style attribute, which the content security policy refuses.
    const style = token.attrGet("style");
    if (style) token.attrs = [["class", String(style).replace("text-align:", "align-")]];
  }
  return blocks;
}
