/** A reason that the server cannot run, with its remedies. */
import type { Problem, Remedy } from "../messages";

export class ServerProblem extends Error {
  readonly problem: Problem;

  constructor(text: string, ...remedies: Remedy[]) {
    super(text);
    this.problem = { text, remedies };
  }
}
