/** Makes links of the paths in a reply, once the extension has found that they name files. */
import { shortPath } from "../../src/labels";
import { throttle } from "../../src/throttle";
import { h } from "../dom";
import { post } from "./host";

const LIKE_A_PATH = /^[^\s<>|*?"()]*[./][^\s<>|*?"()]+$/;
const LONGEST_PATH = 260;

export class FileLinks {
  /** The folder that the conversation works in. */
  cwd = "";
  private readonly files = new Set<string>();
  private readonly candidates = new Map<string, HTMLElement[]>();
  private readonly unasked = new Set<string>();
  private readonly askSoon = throttle(() => {
    post({ type: "findLinkable", paths: [...this.unasked] });
    this.unasked.clear();
  }, 0);

  nameOf(path: string): string {
    return shortPath(path, this.cwd);
  }

  /** A link to a file that the server has named. `line` counts from 0. */
  to(path: string, text: string, line?: number): HTMLElement {
    const place = line === undefined ? "" : `:${line + 1}`;
    const link = h("a", { title: `Open ${this.nameOf(path)}${place}` }, text);
    this.adopt(link, path + place);
    return link;
  }

  adopt(link: HTMLAnchorElement, reference: string): void {
    link.href = "#";
    link.onclick = (event) => {
      event.preventDefault();
      event.stopPropagation();
      post({ type: "openFile", reference });
    };
  }

  consider(code: HTMLElement): void {
    const reference = code.textContent;
    if (this.files.has(reference)) {
      this.link(code);
    } else if (reference.length <= LONGEST_PATH && LIKE_A_PATH.test(reference)) {
      const shown = this.candidates.get(reference) ?? [];
      shown.push(code);
      this.candidates.set(reference, shown);
      this.unasked.add(reference);
      this.askSoon();
    }
  }

  confirm(references: string[]): void {
    for (const reference of references) {
      this.files.add(reference);
      for (const code of this.candidates.get(reference) ?? []) this.link(code);
      this.candidates.delete(reference);
    }
  }

  clear(): void {
    this.files.clear();
    this.candidates.clear();
  }

  private link(code: HTMLElement): void {
    const link = h("a", { title: `Open ${code.textContent}` });
    this.adopt(link, code.textContent);
    code.replaceWith(link);
    link.append(code);
  }
}
