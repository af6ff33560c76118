// The access key. It is kept for as long as the tab is open, and nowhere else.

import { askFor } from "./dialogs.js";
import { field, h } from "./dom.js";

const ITEM = "graphmem-key";
let asking = null;

export const key = () => sessionStorage.getItem(ITEM);

/** With all that was typed under it. */
export const forgetKey = () => sessionStorage.clear();

/** Whether there is now a key other than the refused one. Requests share one dialog. */
export async function replaceKey(refused) {
  if (key() !== refused) return true;
  asking ??= askForKey(refused).finally(() => (asking = null));
  return asking;
}

async function askForKey(refused) {
  const given = await askFor({
    title: refused ? "That key was not accepted" : "This service needs a key",
    text: [
      refused && "It may be mistyped, or it was revoked. ",
      "Whoever runs the service can make one with ",
      h("code", {}, "graphmem keys create"),
      ".",
    ],
    input: field("Key", { type: "password", pattern: "\\s*[!-~]+\\s*" }),
    action: "Continue",
  });
  if (given) sessionStorage.setItem(ITEM, given.trim());
  return Boolean(given);
}
