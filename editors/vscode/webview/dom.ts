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

/** The second half of a double click would press the button that took the place of the first, such as the next Allow. */
export function ignoreSecondClicks(): void {
  const ignore = (event: MouseEvent) => {
    if (event.detail > 1 && (event.target as Element).closest("button:not(.repeats)"))
      event.stopPropagation();
  };
  document.body.addEventListener("click", ignore, { capture: true });
}

/** Spells out the characters that reorder text, which could make a command or a diff read as another. */
export function inTrueOrder(text: string): string {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}

/** Plain text in which the server has quoted something in backticks. */
export function withCode(text: string): Child[] {
  return text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? h("code", {}, piece) : piece));
}
