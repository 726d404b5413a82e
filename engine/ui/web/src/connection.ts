// The page's one connection: requests out, answers and events in.

import type { Answers, Message } from "./api.ts";
import { forget, hear } from "./live.ts";

export const connection = {
  /** "absent" is for the supervisor, and "lost" for `engine ui`. */
  status: "connecting" as "connecting" | "live" | "absent" | "lost",
  problem: "",
  /** How often it has connected. Answers from an earlier time are out of date. */
  generation: 0,
  onChange: () => {},
};

const waiting = new Map<number, (message: Message) => void>();
let socket: WebSocket | undefined;
let lastId = 0;
let retry = 0;
let token = new URLSearchParams(location.search).get("token") ?? "";

// For bookmarks, and for tabs that were opened before `engine ui` was started again.
localStorage.setItem("token", token);
addEventListener("storage", (change) => {
  if (change.key === "token" && change.newValue) token = change.newValue;
});

function receive(message: Message): void {
  if (message.event === "hello") {
    forget();
    Object.assign(connection, { status: "live", generation: connection.generation + 1 });
  } else if (message.event === "absent") {
    Object.assign(connection, { status: "absent", problem: message.message });
  } else if (message.event) {
    hear(message);
  } else if (message.id !== undefined) {
    waiting.get(message.id)?.(message);
    waiting.delete(message.id);
  }
}

/** Only a person starts a supervisor, or an open tab would undo `engine shutdown`. */
export function connect(mayStart: boolean): void {
  clearTimeout(retry);
  socket?.close();
  const opened = new WebSocket(`ws://${location.host}/socket?token=${token}&start=${Number(mayStart)}`);
  let wasGreeted = false;
  socket = opened;
  opened.onmessage = ({ data }) => {
    wasGreeted = true;
    for (const message of JSON.parse(data) as Message[]) receive(message);
    connection.onChange();
  };
  opened.onclose = () => {
    if (socket !== opened) return;
    if (!wasGreeted) connection.status = "lost";
    if (connection.status === "live") connection.status = "connecting";
    for (const settle of waiting.values()) settle({ error: { message: "The connection was lost." } });
    waiting.clear();
    connection.onChange();
    retry = setTimeout(() => connect(false), 1000);
  };
}

export function ask<Op extends keyof Answers>(op: Op, body: object = {}): Promise<Answers[Op]> {
  return new Promise((resolve, reject) => {
    if (connection.status !== "live" || socket?.readyState !== WebSocket.OPEN)
      throw new Error("There is no connection.");
    waiting.set(++lastId, ({ result, error }) =>
      error ? reject(new Error(error.message)) : resolve(result as Answers[Op]),
    );
    socket.send(JSON.stringify({ ...body, op, id: lastId }));
  });
}
