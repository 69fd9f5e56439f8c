// The state of a running collection, and the buttons that control it.

import { ask, asFailure } from "./api";
import { button, el } from "./dom";
import { sentence } from "./format";
import { get } from "./state";
import type { View } from "./view";

const STATES = {
  running: "Collecting",
  paused: "Paused",
  unreachable: "Collecting, out of reach",
  ended: "",
};

const DOUBLE_PRESS_MS = 500;

function ignoreHeldEnter(event: KeyboardEvent): void {
  if (!event.repeat || event.key !== "Enter") return;
  event.preventDefault();
  event.stopPropagation();
}

export function liveControls(refresh: () => Promise<void>): View {
  const badge = el("span.badge", { role: "status" });
  const trouble = el("span.refusal", { role: "alert" });
  const label = el("input", { placeholder: "Name of a mark", "aria-label": "Name of a mark" });
  const buttons = el("fieldset");
  const send = async (command: string, text = "") => {
    buttons.disabled = true;
    try {
      await ask("command", { result: get("result"), command, label: text }, "POST");
      trouble.textContent = "";
    } catch (thrown) {
      trouble.textContent = trouble.title = sentence(asFailure(thrown).message);
    }
    await refresh();
    buttons.disabled = false;
  };
  // A second click would undo Pause, end a mark at once, or hit a button that has moved here.
  buttons.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
  buttons.addEventListener("keydown", ignoreHeldEnter, true);
  let markedAt = -Infinity;
  const mark = () => {
    const name = label.value.trim();
    if (!name && performance.now() - markedAt < DOUBLE_PRESS_MS) return;
    markedAt = performance.now();
    void send("mark", name);
    label.value = "";
  };
  label.onkeydown = ({ key }) => {
    if (key === "Enter") mark();
  };
  const pause = button("Pause", "Take no samples until resumed", () => void send("pause"));
  const resume = button("Resume", "Take samples again", () => void send("resume"), "primary");
  buttons.append(
    pause,
    resume,
    label,
    button("Mark", "Start a named interval", mark),
    button(
      "Stop",
      "End the collection, and the program if Kelvin started it",
      () => void send("stop"),
      "danger",
    ),
  );
  const element = el("div.live", {}, trouble, badge, buttons);
  return {
    element,
    update({ result: { state, elapsed } }) {
      element.hidden = state === "ended";
      buttons.hidden = state === "unreachable";
      pause.hidden = state === "paused";
      resume.hidden = !pause.hidden;
      badge.dataset["state"] = state;
      badge.textContent = `${STATES[state]} · ${elapsed.toFixed(0)}s`;
    },
  };
}
