/** Builds elements. A string child is always text, never markup. */

export type Child = Node | string | false | null | undefined;

/** `spec` is a tag with its classes, such as `div.card.open`. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  spec: Tag | `${Tag}.${string}`,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const [tag, ...classes] = spec.split(".");
  const element = Object.assign(document.createElement(tag as Tag), properties);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export function present(children: Child[]): (Node | string)[] {
  return children.filter((child): child is Node | string => Boolean(child));
}

export function icon(name: string): HTMLElement {
  const [glyph, motion] = name.split("~");
  return h(`span.codicon.codicon-${glyph ?? name}${motion ? `.codicon-modifier-${motion}` : ""}`, {
    ariaHidden: "true",
  });
}

export function button(label: string, onclick: () => void, kind: "primary" | "secondary" = "secondary") {
  return h(`button.${kind}`, { onclick }, label);
}

export function iconButton(name: string, label: string, onclick: () => void) {
  return h("button.quiet", { title: label, ariaLabel: label, onclick }, icon(name));
}

/** Plain text in which the server has quoted something in backticks. */
export function withCode(text: string): Child[] {
  return text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));
}
