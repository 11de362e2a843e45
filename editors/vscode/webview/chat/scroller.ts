/** The chat's scrolling area, and the button that leads back to its end. */
import { h, icon } from "../dom";

const NEAR_END_PIXELS = 40;

export class Scroller {
  private readonly area: HTMLElement;
  private readonly jump = h("button.secondary.jump", { hidden: true }, icon("arrow-down"), "Jump to latest");
  readonly element: HTMLElement;

  constructor(page: HTMLElement, onJump: () => void) {
    this.area = h("main", { onscroll: () => this.update() }, page);
    this.element = h("div.scroller", {}, this.area, this.jump);
    this.jump.onclick = () => {
      this.toEnd();
      onJump();
    };
  }

  /** The area is reversed, so its end is at zero. */
  toEnd(): void {
    this.area.scrollTop = 0;
    this.update();
  }

  private update(): void {
    this.jump.hidden = this.area.scrollTop > -NEAR_END_PIXELS;
  }
}
