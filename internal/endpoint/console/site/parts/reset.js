import { ask } from "../lib/dialog.js";
import { h, replace } from "../lib/dom.js";
import { count, none, offset, parseOffset, parseTime, plural } from "../lib/format.js";
import { figures, grid, partitionColumn } from "../lib/table.js";
import { field, input, problem, select, toast } from "../lib/widgets.js";

const maxPreviewed = 200;

/** Shows what a reset would do, as it is described. @param {import("../lib/api.js").Client} api @param {Api.GroupReport} group @param {() => void} done */
export function askToReset(api, group, done) {
  const topic = select([...new Set(group.partitions.map((p) => p.topic))]);
  const partition = input({ type: "number", min: 0, placeholder: "All" });
  const to = select([["earliest", "The oldest event"], ["latest", "The end"], ["offset", "An offset"], ["time", "A time"]]);
  const [place, time] = [input({ inputmode: "numeric" }), input({ type: "datetime-local", step: 1 })];
  const [placeField, timeField, preview] = [field("Offset", place), field("Time", time), h("div")];
  let latest = 0;

  /** @param {boolean} dryRun @returns {Promise<{moves: Api.GroupMove[]}>} */
  const reset = async (dryRun) => api.send("POST", "/reset", {
    topic: topic.value, partition: partition.value ? Number(partition.value) : undefined, to: to.value, dry_run: dryRun,
    offset: to.value === "offset" ? parseOffset(place.value) : undefined,
    time: to.value === "time" ? parseTime(time.value) : undefined,
  });

  async function oninput() {
    const turn = ++latest;
    [placeField.hidden, timeField.hidden] = [to.value !== "offset", to.value !== "time"];
    const unfinished = (!placeField.hidden && !place.value) || (!timeField.hidden && !time.value);
    const content = unfinished ? null : await reset(true).then(({ moves }) => movesTable(moves), problem);
    if (turn === latest) replace(preview, content);
  }

  ask({
    title: "Reset offsets",
    action: "Reset",
    body: h("div", { class: "contents", oninput },
      h("div", { class: "pair" }, field("Topic", topic), field("Partition", partition)),
      h("div", { class: "pair" }, field("Move to", to), placeField, timeField),
      preview),
    submit: async () => {
      toast(`Moved the group in ${plural((await reset(false)).moves.length, "partition")}.`);
      done();
    },
  });
  oninput();
}

/** @param {Api.GroupMove[]} moves */
function movesTable(moves) {
  return grid([
    partitionColumn, figures("From", (move) => move.from, offset), figures("To", (move) => move.to, offset),
    { title: "Effect", cell: effect },
  ], moves.slice(0, maxPreviewed));
}

/** @param {Api.GroupMove} move */
function effect({ from, to }) {
  const distance = BigInt(to) - BigInt(from);
  if (from < 0 || distance === 0n) return none;
  return distance < 0n ? `reads ${count(-distance)} again` : `skips ${count(distance)}`;
}
