// Times as the clocks of a zone show them.

/** @type {Map<string, Intl.DateTimeFormat | undefined>} */
const clocks = new Map();

/** @param {string} timeZone */
function newClock(timeZone) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  } catch {
    // The server may know a zone that the browser does not.
    return undefined;
  }
}

/**
 * How many milliseconds a zone is ahead of UTC at an instant, if the zone is known.
 * @param {string} zone
 * @param {number} instant
 */
function offsetOf(zone, instant) {
  if (!clocks.has(zone)) clocks.set(zone, newClock(zone));
  const text = clocks.get(zone)?.format(instant);
  if (text === undefined) return undefined;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(text) ?? [];
  return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/**
 * "2025-03-14 09:30:00", with any fraction of a second kept. What is not an instant in UTC, such as a date or a local
 * time in a refinement, already means the zone's.
 * @param {string} time @param {string} [zone]
 */
export function localTime(time, zone = "UTC") {
  const [, whole, fraction = ""] = /^(\d{4}-.+T[\d:]+)(\.\d+)?Z$/.exec(time) ?? [];
  const instant = whole ? Date.parse(`${whole}Z`) : Number.NaN;
  if (Number.isNaN(instant)) return time.replace(/(?<=\d)T/, " ");
  const offset = offsetOf(zone, instant);
  const shown = new Date(instant + (offset ?? 0)).toISOString().replace("T", " ").replace(".000Z", fraction);
  return offset === undefined ? `${shown} UTC` : shown;
}
