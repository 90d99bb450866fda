// Says when this node is not the leader, where the leader is, and how far behind the node is.

import { get } from "../api/client.js";
import { resource } from "../api/resource.js";
import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { notice } from "../ui/feedback.js";

/**
 * @typedef {{role: string, publication: number, lag_seconds: number, leader: string | null, problem: string | null}} Node
 */

const REFRESH_MS = 3000;

/** @param {string | null} address */
function leader(address) {
  if (!address) return "the leader";
  return ["the leader, ", /^https?:\/\//.test(address) ? h("a", { href: `${address}/#/admin` }, address) : address];
}

/** @param {Node} node */
function lag({ publication, lag_seconds }) {
  const age = counted(Math.round(lag_seconds), "second");
  return `It answers from publication ${publication}, which was the newest ${age} ago.`;
}

/** No event tells that a node has fallen behind, so one that is not the leader is asked again and again. */
export function nodeNotice() {
  const state = local("node rounds", () => ({ round: 0, timer: 0 }));
  const { value: node } = resource("node", state.round, (signal) => /** @type {Promise<Node>} */ (get("node", signal)));
  if (!node || (node.role === "leader" && !node.problem)) return null;
  state.timer ||= setTimeout(() => set(state, { round: state.round + 1, timer: 0 }), REFRESH_MS);
  const role = node.role === "follower" ? "This node is a follower." : "Another node has taken over from this one.";
  return notice(
    node.role === "follower" && !node.problem ? "busy" : "warn",
    h(
      "div.node",
      node.role !== "leader" && [
        h("p", role, " Loads, jobs and changes are on ", leader(node.leader), "."),
        h("p", lag(node)),
      ],
      node.problem && h("p", node.problem),
    ),
  );
}
