import type { Report } from "./answers";
import { ask } from "./api";
import { el, fill } from "./dom";
import { goToView, queryParameters, showSource, withOnly } from "./state";
import { summaryParts } from "./summary";
import { Pane, type View } from "./view";

const MOST_SECTION_ITEMS = 50;

/** The hotspots are in the same order, and tell functions of one name apart. */
async function openSource(name: string, namesakes: number): Promise<void> {
  const parameters = { ...queryParameters(), search: name };
  const hotspots = await ask<Report>("report", parameters).catch(() => undefined);
  const row = hotspots?.rows.filter(({ label }) => label === name)[namesakes];
  showSource(row?.function ?? name, row?.line, row?.file);
}

export function summaryView(): View {
  const page = el("div.summary", { tabindex: 0 });
  const open = (key: string, name: string, namesakes: number) =>
    key === "function"
      ? void openSource(name, namesakes)
      : goToView("bottom-up", withOnly([`${key}=${name}`]));
  const draw = (report: Report) => {
    fill(page, ...summaryParts(report, open));
    return page;
  };
  const pane = new Pane(draw, { warns: () => false });
  return {
    element: pane.element,
    update: (context) =>
      pane.want(
        "report",
        { report: "summary", ...queryParameters(), rows: MOST_SECTION_ITEMS },
        context,
      ),
  };
}
