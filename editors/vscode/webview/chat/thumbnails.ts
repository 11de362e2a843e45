/** Small copies of pasted images. They are drawn on canvases, so the page's policy can go on refusing every image. */
import type { Attachment } from "../../src/protocol";
import { h } from "../dom";

const SIDE_PIXELS = 96;

const made = new WeakMap<Attachment, HTMLCanvasElement>();

export function thumbnailOf(attachment: Attachment): HTMLCanvasElement | undefined {
  if (!("image" in attachment)) return undefined;
  const canvas = made.get(attachment) ?? draw(attachment.image);
  made.set(attachment, canvas);
  return canvas;
}

function draw(base64: string): HTMLCanvasElement {
  const canvas = h("canvas.thumbnail", { width: SIDE_PIXELS, height: SIDE_PIXELS, ariaHidden: "true" });
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
  createImageBitmap(new Blob([bytes])).then(
    (image) => {
      const scale = SIDE_PIXELS / Math.max(image.width, image.height);
      const [width, height] = [image.width * scale, image.height * scale];
      const context = canvas.getContext("2d");
      if (context) context.imageSmoothingQuality = "high";
      context?.drawImage(image, (SIDE_PIXELS - width) / 2, (SIDE_PIXELS - height) / 2, width, height);
      image.close();
    },
    () => (canvas.hidden = true),
  );
  return canvas;
}

/** Those of the prompts sent from this page, by the prompt's id and the attachment's label. */
const sent = new Map<string, { label: string; canvas: HTMLCanvasElement }[]>();

export function keepThumbnails(prompt: string, attachments: Attachment[]): void {
  const images = attachments.flatMap((attachment) => {
    const canvas = thumbnailOf(attachment);
    return canvas ? { label: attachment.label, canvas } : [];
  });
  if (images.length) sent.set(prompt, images);
}

/** A thumbnail, or undefined, for each label. Pasted images often share one. */
export function thumbnailsOf(prompt: string, labels: string[]): (HTMLCanvasElement | undefined)[] {
  const left = [...(sent.get(prompt) ?? [])];
  return labels.map((label) => {
    const index = left.findIndex((each) => each.label === label);
    return index < 0 ? undefined : left.splice(index, 1)[0]?.canvas;
  });
}
