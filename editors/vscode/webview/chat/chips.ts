/** What goes with the next prompt, as removable chips: the active file or selection, and attachments. */
import type { Draft, Subject } from "../../src/messages";
import type { Attachment } from "../../src/protocol";
import { h, icon, iconButton, present } from "../dom";
import { post } from "./host";
import { thumbnailOf } from "./thumbnails";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const IMAGE_MIB = 20;

export class Chips {
  readonly element = h("div.chips", { role: "list", ariaLabel: "Sent with the prompt" });
  private subject?: Subject;
  private attachments: Attachment[] = [];

  constructor(
    private readonly onRemove: () => void,
    private readonly onChange: () => void,
  ) {}

  get hasAttachments(): boolean {
    return this.attachments.length > 0;
  }

  setSubject(subject: Subject | undefined): void {
    this.subject = subject;
    this.draw();
  }

  attach(attachment: Attachment): void {
    this.attachments.push(attachment);
    this.draw();
  }

  attachImage(file: File): void {
    if (!IMAGE_TYPES.includes(file.type) || file.size > IMAGE_MIB * 2 ** 20) {
      post({
        type: "warn",
        text: `${file.name} is not attached: paste a PNG, JPEG, GIF or WebP image of up to ${IMAGE_MIB} MiB.`,
      });
      return;
    }
    const reader = new FileReader();
    reader.onload = () =>
      this.attach({
        label: file.name,
        mediaType: file.type,
        image: (reader.result as string).split(",")[1] ?? "",
      });
    reader.readAsDataURL(file);
  }

  /** Hands over what is to be sent. The active file stays for the next prompt. */
  take(): Omit<Draft, "text"> {
    const { subject } = this;
    const attachments = this.attachments.splice(0);
    this.draw();
    return { target: subject && { uri: subject.uri, range: subject.range }, attachments };
  }

  private draw(): void {
    const { subject } = this;
    const chips = this.attachments.map((attachment) =>
      this.chip(thumbnailOf(attachment) ?? icon("attach"), attachment.label, () => {
        this.attachments = this.attachments.filter((other) => other !== attachment);
      }),
    );
    const first =
      subject &&
      this.chip(icon(subject.range ? "selection" : "file"), subject.label, () => {
        this.subject = undefined;
        post({ type: "removeSubject" });
      });
    this.element.replaceChildren(...present([first, ...chips]));
    this.onChange();
  }

  private chip(picture: HTMLElement, label: string, remove: () => void): HTMLElement {
    const close = iconButton("close", `Remove ${label}`, () => {
      remove();
      this.draw();
      this.onRemove();
    });
    return h("span.chip", { role: "listitem" }, picture, h("span.label", { title: label }, label), close);
  }
}
