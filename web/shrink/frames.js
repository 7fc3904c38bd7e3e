// Makes the code that handles stack frames alike in all functions.
import { I32, OP } from "./binary.js";

/** The global that LLVM keeps the stack pointer in. */
const STACK_POINTER = 0;
/** Above the parameters of nearly every function. */
const FRAME_POINTER = 11;
/** Few functions have more locals. */
const USUAL_LOCALS = 16;

const isLocal = ({ op }) => op >= OP.localGet && op <= OP.localTee;

/**
 * LLVM resets the stack pointer before it runs destructors for an exception. They run as well
 * further down the stack, and the `catch` that ends the unwinding resets it in any case.
 */
export function dropStackResets(body) {
  const { code } = body;
  const startsReset = (i) =>
    code[i - 1]?.op === OP.catchAll &&
    code[i].op === OP.localGet &&
    code[i + 1].op === OP.globalSet &&
    code[i + 1].index === STACK_POINTER;
  body.code = code.filter((_, i) => !startsReset(i) && !startsReset(i - 1));
}

/** The local that the prologue leaves the frame's address in, if there is a frame. */
function framePointerOf({ code }) {
  const prologue = [OP.globalGet, OP.i32Const, OP.i32Sub, OP.localTee];
  const start = code.findIndex((_, at) => prologue.every((op, i) => code[at + i]?.op === op));
  return start < 0 ? undefined : code[start + prologue.length - 1].index;
}

/** Gives the frame pointer the same number as in other functions, with unused locals as padding. */
export function alignFramePointer(body) {
  const { parameterCount, locals, code } = body;
  const frame = framePointerOf(body);
  if (frame === undefined || frame < parameterCount || parameterCount > FRAME_POINTER) return;
  const typeOf = (index) => (index === undefined ? I32 : locals[index - parameterCount]);
  const others = locals.map((_, i) => parameterCount + i).filter((index) => index !== frame);
  const words = others.filter((index) => typeOf(index) === I32);
  const below = Array.from({ length: FRAME_POINTER - parameterCount }, (_, i) => words[i]);
  const order = [...below, frame, ...others.filter((index) => !below.includes(index))];
  body.locals = order.map(typeOf);
  for (const instruction of code) {
    if (!isLocal(instruction) || instruction.index < parameterCount) continue;
    instruction.index = parameterCount + order.indexOf(instruction.index);
  }
}

/** Gives most functions the same declaration of locals, with unused ones as padding. */
export function padLocals(body) {
  const { locals } = body;
  if (locals.length > 0 && locals.length < USUAL_LOCALS && locals.every((type) => type === I32)) {
    body.locals = Array(USUAL_LOCALS).fill(I32);
  }
}
