// Sends standard input to a hub with rhea and SASL PLAIN, and prints the bodies that partition 0 holds.
const fs = require("node:fs");
const rhea = require("rhea");

const [address, username, password, hub, count] = process.argv.slice(2);
const [host, port] = address.split(":");
const connection = rhea.connect({ host, port: Number(port), username, password, reconnect: false });
const sender = connection.open_sender(hub);
let left = Number(count);

sender.once("sendable", () => sender.send({ body: fs.readFileSync(0, "utf8"), subject: "rhea" }));
sender.on("accepted", () => connection.open_receiver(`${hub}/ConsumerGroups/$Default/Partitions/0`));
connection.on("message", (/** @type {import("rhea").EventContext} */ { message }) => {
  const sequence = message?.message_annotations?.["x-opt-sequence-number"];
  console.log(sequence, message?.subject ?? "-", String(message?.body.content ?? message?.body));
  if (--left === 0) connection.close();
});
