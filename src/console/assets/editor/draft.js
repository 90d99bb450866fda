// A dashboard while it is being edited, with every step kept so that it can be undone.

import { redraw } from "../core/app.js";

/** @import {DashboardFile, Tile} from "../api/types.js" */

/** A file has no nulls and no empty members. @template {object} T @param {T} members @returns {T} */
export function tidied(members) {
  const isEmpty = (/** @type {unknown} */ value) =>
    value === undefined ||
    value === null ||
    value === "" ||
    (typeof value === "object" && Object.keys(value).length === 0);
  return /** @type {T} */ (Object.fromEntries(Object.entries(members).filter(([, value]) => !isEmpty(value))));
}

export class Draft {
  /** The tile whose form is open. @type {number | undefined} */
  selected;
  /** @type {Error | undefined} */
  error;
  busy = false;
  /** @type {DashboardFile[]} */
  #past = [];
  /** What the last step changed. Typing in one field is one step. */
  #lastSubject = "";

  /** @param {DashboardFile} file @param {string} version Empty for a new dashboard. */
  constructor(file, version) {
    this.file = file;
    this.version = version;
  }

  get isChanged() {
    return this.canUndo || !this.version;
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  get tiles() {
    return this.file.tiles ?? [];
  }

  /** @param {Partial<DashboardFile>} changes @param {string} [subject] */
  change(changes, subject = "") {
    if (!subject || subject !== this.#lastSubject) this.#past.push(this.file);
    this.#lastSubject = subject;
    this.file = tidied({ ...this.file, ...changes });
    redraw();
  }

  undo() {
    this.file = this.#past.pop() ?? this.file;
    this.#lastSubject = "";
    const isStillThere = this.selected !== undefined && this.selected < this.tiles.length;
    this.select(isStillThere ? this.selected : undefined);
  }

  /** Forgets every change. @param {DashboardFile} file @param {string} version */
  startFrom(file, version) {
    this.file = file;
    this.version = version;
    this.error = undefined;
    this.#past = [];
    this.#lastSubject = "";
    this.select(undefined);
  }

  /** @param {number | undefined} index */
  select(index) {
    this.selected = index;
    redraw();
  }

  /** @param {number} index @param {Partial<Tile>} changes */
  changeTile(index, changes) {
    const tiles = this.tiles.map((tile, at) => (at === index ? tidied({ ...tile, ...changes }) : tile));
    this.change({ tiles }, `${index} ${Object.keys(changes)}`);
  }

  /** @param {Tile} tile @param {number} index */
  insertTile(tile, index) {
    this.change({ tiles: this.tiles.toSpliced(index, 0, tidied(tile)) });
    this.select(index);
  }

  /** @param {number} index */
  removeTile(index) {
    this.change({ tiles: this.tiles.toSpliced(index, 1) });
    this.select(undefined);
  }

  /** @param {number} from @param {number} to */
  moveTile(from, to) {
    const tile = this.tiles[from];
    if (!tile || from === to) return;
    this.change({ tiles: this.tiles.toSpliced(from, 1).toSpliced(to, 0, tile) });
    this.select(to);
  }
}
