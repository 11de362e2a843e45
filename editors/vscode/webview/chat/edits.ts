/** What a call did, or will do, to one file. */
import type { FileEdit } from "../../src/generated";
import { h } from "../dom";
import { countsOf, diffBlock, withCounts } from "./diff";
import type { FileLinks } from "./fileLinks";

export function editDiff(edit: FileEdit, links: FileLinks): HTMLElement {
  return diffBlock(edit.diff, `Change to ${links.nameOf(edit.path)}`, edit.omitted);
}

/** The diff, under the file's name and the counts. */
export function namedEdit(edit: FileEdit, links: FileLinks): HTMLElement {
  const name = links.nameOf(edit.path);
  const heading = h(
    "div.small",
    {},
    edit.status === "deleted" ? name : links.to(edit.path, name, edit.line),
    " ",
    h("span.outcome", {}, ...withCounts(countsOf(edit))),
  );
  return h("div.edit", {}, heading, editDiff(edit, links));
}
