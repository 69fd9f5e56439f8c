// Usage: node viewer_page.mjs SCENARIO ADDRESS, with CHROMIUM, KELVIN and RESULT set to paths.
// What a user does on the page, mostly of workloads/pipeline.c. test_viewer_page.py runs it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

const { chromium } = createRequire(new URL("../viewer/", import.meta.url))(
  "playwright-core",
);
const { CHROMIUM, KELVIN, RESULT } = process.env;
const [scenario, address] = process.argv.slice(2);
const MARKUP = "<img src=x onerror=alert(1)>";
const LANE = 16;
const TIMEOUT_MS = 120_000;

const flags = ["--disable-gpu", "--disable-quic"];
const browser = await chromium.launch({
  executablePath: CHROMIUM,
  args: flags,
});
const page = await browser.newPage({ viewport: { width: 1400, height: 1000 } });
page.setDefaultTimeout(TIMEOUT_MS);

const mishaps = [];
page.on("pageerror", (error) => mishaps.push(error.stack));
page.on(
  "dialog",
  (dialog) => mishaps.push(`a dialog: ${dialog.message()}`) && dialog.dismiss(),
);
page.on(
  "console",
  (line) => /Content Security/.test(line.text()) && mishaps.push(line.text()),
);
page.on("request", (request) => {
  const url = new URL(request.url());
  if (url.host !== new URL(address).host || url.pathname.endsWith("/x"))
    mishaps.push(url.href);
});

/** Painting asks for what it lacks, so the page is done when two frames have asked nothing. */
const settle = () =>
  page.evaluate(async () => {
    for (
      let calm = 0;
      calm < 3;
      calm = document.querySelector("[aria-busy]") ? 0 : calm + 1
    )
      await new Promise(requestAnimationFrame);
  });

async function open(state = "") {
  await page.goto(`${address}#timeline-height=450&${state}`);
  await page.locator(".track").first().waitFor();
  await settle();
}

async function press(...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
    await settle();
  }
}

async function click(name) {
  await page.getByRole("button", { name, exact: true }).click();
  await settle();
}

const state = () => new URLSearchParams(new URL(page.url()).hash.slice(1));
const ask = async (route) =>
  (await page.request.get(`${address}api/${route}`)).json();
const row = (name) =>
  page
    .locator("tbody tr")
    .filter({ has: page.getByText(name, { exact: true }) });
const [source, assembly] = ["Source", "Assembly"].map((name) =>
  page.getByRole("group", { name }),
);
const waitForCommand = (pattern) =>
  page.locator(".command", { hasText: pattern }).waitFor();

/** The rows of a grid, each as its cells by heading. */
const shownRows = (grid = page.locator(".grid")) =>
  grid.evaluate((element) => {
    const heads = [...element.querySelectorAll("thead th")].map(
      (head) => head.textContent,
    );
    const textOf = (cell) =>
      (cell.querySelector("span[title]") ?? cell).textContent;
    return [...element.querySelectorAll("tbody tr:not(.section)")].map((line) =>
      Object.fromEntries(
        [...line.cells].map((cell, index) => [heads[index], textOf(cell)]),
      ),
    );
  });

function reported(report, ...options) {
  const words = [
    "-report",
    report,
    "-r",
    RESULT,
    "-format",
    "csv",
    "-csv-delimiter",
    "tab",
  ];
  const text = execFileSync(KELVIN, [...words, ...options], {
    encoding: "utf8",
    stdio: "pipe",
  });
  const [heads, ...rows] = text
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => line.split("\t"));
  return rows.map((cells) =>
    Object.fromEntries(heads.map((head, index) => [head, cells[index]])),
  );
}

function assertSameTime(shown, seconds) {
  const unit = shown.endsWith("ms") ? 1e-3 : 1;
  const difference = Math.abs(parseFloat(shown) * unit - Number(seconds));
  assert.ok(difference <= 0.0005 * unit + 1e-6, `${shown} is not ${seconds}`);
}

async function assertHotspots(...options) {
  const [shown, printed] = [
    await shownRows(),
    reported("hotspots", ...options),
  ];
  const names = (rows) => rows.map((each) => each.Function).sort();
  assert.deepEqual(names(shown), names(printed));
  printed.forEach((each, index) =>
    assertSameTime(shown[index]["CPU Time"], each["CPU Time"]),
  );
  return shown;
}

/** Where on the screen a time lies, in a track's first lane or above it. */
async function pointAt(track, time, isInLane) {
  const label = await page.locator(`[data-track=${track}]`).boundingBox();
  const canvas = await page.locator(".timeline canvas").boundingBox();
  const { elapsed } = (await ask("results")).results[0];
  const x = label.width + ((canvas.width - label.width - 12) * time) / elapsed;
  return [x, label.y + (isInLane ? label.height - 12 : 10)];
}

async function longestBarOf(name) {
  const tracks = (await ask("tracks")).tracks.flatMap(
    (track) => track.threads ?? [track],
  );
  const { id } = tracks.find((track) => track.name === name);
  const [bars] = (await ask(`timeline?width=8000&track=${id}`)).tracks[id]
    .lanes;
  const [[begin, end, , , number]] = bars.sort(
    (a, b) => b[1] - b[0] - (a[1] - a[0]),
  );
  return {
    begin,
    end,
    number,
    middle: await pointAt(id, (begin + end) / 2, true),
  };
}

async function tooltipAt(x, y) {
  await page.mouse.move(x, y);
  return page.getByRole("tooltip").innerText();
}

const scenarios = {
  async filterByTask() {
    await open("view=bottom-up");
    const task = await longestBarOf("worker A");
    assert.match(await tooltipAt(...task.middle), /Task: encode/);
    await page.mouse.click(...task.middle);
    await waitForCommand("-filter task=encode");
    const rows = await assertHotspots("-filter", "task=encode");
    assert.equal(rows[0].Function, "encode");
    assert.ok(!rows.some((each) => each.Function === "decode"));

    await click("Filter");
    const range = state().get("time-filter");
    assert.deepEqual(range.split(":").map(Number), [task.begin, task.end]);
    const ofTask = ["-filter", "task=encode", "-time-filter", range];
    await assertHotspots(...ofTask, "-filter", "thread=worker A");

    await press("c");
    const frame = await longestBarOf("pass");
    await page.mouse.click(...frame.middle);
    await waitForCommand(`-filter frame=${frame.number}`);
    await assertHotspots("-filter", `frame=${frame.number}`);
  },

  async oneTaskOfAPool() {
    const functions = async () =>
      (await shownRows()).map((each) => each.Function).sort();
    await open("view=bottom-up");
    await page.mouse.click(...(await longestBarOf("lone")).middle);
    await waitForCommand("task=job");
    assert.deepEqual(await functions(), ["lone_work", "rival_work"]);
    await click("Filter");
    assert.deepEqual(await functions(), ["lone_work"]);

    await press("c");
    const [x, y] = (await longestBarOf("nesting")).middle;
    await page.mouse.click(x, y - LANE);
    await waitForCommand("task=request");
    assert.deepEqual(await functions(), ["nesting_work", "stray_work"]);
    await press("a");
    assert.deepEqual(await functions(), ["nesting_work"]);
  },

  async inlinedLine() {
    await open("view=source&function=mix");
    const marked = (listing) => listing.locator(".related").allInnerTexts();
    await source.getByText("scramble(x)").click();
    await settle();
    assert.match(String(await marked(assembly)), /bswap.*not/s);
    assert.doesNotMatch(String(await marked(assembly)), /neg/);

    // It has the number of the header's line of bswap.
    await source.getByText('"neg').click();
    await settle();
    assert.match(String(await marked(assembly)), /neg/);
    assert.doesNotMatch(String(await marked(assembly)), /bswap/);

    await assembly.getByText("bswap").click();
    await settle();
    assert.match(String(await marked(source)), /scramble\(x\)/);
  },

  async namesakes() {
    for (const name of ["step", "{lambda}::operator()"]) {
      await open("view=bottom-up");
      const both = page.locator("tbody tr", { hasText: name });
      await both.nth(1).getByText(name).dblclick();
      await source.locator("[aria-selected]", { hasText: "colder" }).waitFor();
      assert.equal(await source.getByText("hotter").count(), 0);

      await click("Bottom-up");
      const hotter = await both.first().locator("td").nth(1).innerText();
      await both.nth(1).locator("td").nth(1).click();
      await press("x");
      assert.equal(await both.count(), 1);
      assert.equal(await both.locator("td").nth(1).innerText(), hotter);
    }
    await open("view=summary");
    await page.getByRole("button", { name: "step" }).nth(1).click();
    await source.locator("[aria-selected]", { hasText: "colder" }).waitFor();
  },

  async zoomAndFilter() {
    await open("view=bottom-up");
    const { elapsed } = (await ask("results")).results[0];
    await page.mouse.move(...(await pointAt("all0", elapsed / 4)));
    await page.mouse.down();
    await page.mouse.move(...(await pointAt("all0", elapsed / 2)), {
      steps: 3,
    });
    await page.mouse.up();
    await click("Zoom in and filter");
    const range = state().get("time-filter");
    const [begin, end] = range.split(":").map((time) => time / elapsed);
    assert.ok(
      Math.abs(begin - 0.25) < 0.01 && Math.abs(end - 0.5) < 0.01,
      range,
    );
    assert.equal(state().get("zoom"), range);
    await assertHotspots("-time-filter", range);

    await page.reload();
    await waitForCommand(range);
    await assertHotspots("-time-filter", range);
    for (const view of ["Summary", "Top-down", "Flame Graph", "Tasks"]) {
      await click(view);
      await waitForCommand(range);
    }
    for (let step = 0; step < 5; step++) {
      const before = page.url();
      await press("u");
      await page.waitForURL((url) => url.href !== before);
    }
    await waitForCommand(/hotspots -r \S+$/);
    await assertHotspots();
  },

  async drillToLine() {
    await open("view=bottom-up");
    await row("encode").getByText("encode").dblclick();
    await source
      .locator("[aria-selected]", { hasText: "/* hottest */" })
      .waitFor();
    await settle();
    const line = (await shownRows(source)).find((each) =>
      each.Source.includes("hottest"),
    );
    const printed = reported("hotspots", "-source-object", "function=encode");
    assertSameTime(
      line.Self,
      printed.find((each) => each["Source Line"] === line.Line)["CPU Time"],
    );
    assert.match(
      await assembly.locator(".related").allInnerTexts().then(String),
      /imul/,
    );

    await source.getByText("checksum(").click();
    await assembly.locator(".related", { hasText: "<checksum>" }).waitFor();
  },

  async markupStaysText() {
    await open();
    const views = ["Summary", "Bottom-up", "Caller/Callee", "Tasks"];
    for (const view of views) {
      await click(view);
      await page
        .locator("main")
        .getByText(MARKUP, { exact: true })
        .first()
        .waitFor();
    }
    const task = await longestBarOf(MARKUP);
    assert.ok((await tooltipAt(...task.middle)).includes(`Task: ${MARKUP}`));
    await page.mouse.click(...task.middle);
    await page.locator(".chip", { hasText: MARKUP }).waitFor();
    await page.locator(".track").getByText(MARKUP, { exact: true }).waitFor();
    await click("Source");
    assert.equal(
      await page.getByLabel("Function", { exact: true }).inputValue(),
      MARKUP,
    );
    await click("Top-down");
    await row(MARKUP).waitFor();
    assert.equal(await page.locator("img").count(), 0);
  },

  async noToken() {
    const response = await page.goto(new URL("/", address).href);
    assert.equal(response.status(), 403);
    assert.match(await page.locator("body").innerText(), /token is missing/);
  },

  async keyboard() {
    await open("theme=light");
    await press("2", "g", "ArrowDown", "ArrowRight");
    assert.deepEqual(
      (await shownRows()).slice(0, 2).map((each) => each.Function),
      ["encode", "worker"],
    );
    await press("ArrowLeft", "x");
    await assertHotspots("-filter", "function!=encode");
    await press("c", "/", ..."decode", "Escape");
    assert.ok(
      (await shownRows()).every((each) => each.Function.includes("decode")),
    );
    await page.getByRole("button", { name: "Function", exact: true }).focus();
    await press("Enter");
    await waitForCommand("-sort-asc Function");
    await press("+", "f");
    assert.equal(state().get("time-filter"), state().get("zoom"));
    assert.ok(state().get("zoom"));
    await press("d");
    assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
    await press("?");
    await page.getByRole("dialog").getByText("Undo").waitFor();
  },

  async flameGraph() {
    await open("view=flame&call-stack-mode=user-only");
    await press("g", "ArrowDown", "ArrowDown", "ArrowDown");
    const tip = await page.getByRole("tooltip").innerText();
    const total = reported("hotspots", "-column", "CPU Time:Total").find(
      (each) => each.Function === "encode",
    );
    assert.match(tip, /^encode/);
    assertSameTime(/total\s+([\d.]+m?s)/.exec(tip)[1], total["CPU Time:Total"]);
    await press("Enter");
    const canvas = await page.locator(".flame canvas").boundingBox();
    assert.match(await tooltipAt(canvas.width - 20, canvas.y + 54), /^encode/);
    await click("Zoom out");
    await page.getByLabel("Search").fill("ENCODE");
    const matched = await page.getByText("Matched:").innerText();
    assertSameTime(/[\d.]+m?s/.exec(matched)[0], total["CPU Time:Total"]);
  },

  async callersAndCallees() {
    await open("view=caller-callee");
    await page
      .getByRole("group", { name: "Functions" })
      .getByText("checksum", { exact: true })
      .click();
    await page.getByText("Callers of checksum").waitFor();
    await settle();
    const callers = await shownRows(
      page.getByRole("group", { name: "Callers" }),
    );
    assert.deepEqual(callers.map((each) => each.Function).sort(), [
      "decode",
      "encode",
    ]);
    await page.getByLabel("Group by").selectOption("module");
    await click("Bottom-up");
    assert.equal((await shownRows())[0].Module, "program");
  },

  async emptyAndFailed() {
    await open("view=bottom-up");
    await page.getByLabel("Add a filter").fill("task=encod");
    await press("Enter");
    await page.getByText("Nothing matches the filters").waitFor();
    await page.getByText("did you mean 'encode'?").waitFor();
    await page.getByLabel("Add a filter").fill("colour=red");
    await press("Enter");
    await page.getByRole("alert").getByText("colour").waitFor();
    await click("Clear");
    await assertHotspots();
    await page.route("**/api/**", (route) => route.abort());
    await click("Top-down");
    await page.getByText("Kelvin does not answer").first().waitFor();
  },

  async comparison() {
    await open();
    const [first] = await shownRows();
    assert.equal(first.Function, "encode");
    assertSameTime(first["Result 1"], reported("hotspots")[0]["CPU Time"]);
    await page.getByLabel("Result", { exact: true }).selectOption("2");
    await click("Summary");
    assert.equal(await page.getByText("Top Waiting Objects").count(), 0);
  },

  async events() {
    await open();
    assert.match(await row("compute").innerText(), /60,000\s+75\.0%/);
    await page.getByLabel("Measure").selectOption("misses");
    for (const view of ["Bottom-up", "Top-down", "Caller/Callee"]) {
      await click(view);
      assert.match(await row("load").first().innerText(), /\b400\b/);
      assert.doesNotMatch(
        await page.locator("main").innerText(),
        /CPU Time|\d\.\d+m?s\b/,
      );
    }
    await click("Events");
    const [compute] = await shownRows();
    assert.deepEqual([compute.cycles, compute.misses], ["60,000", "0"]);
  },

  async live() {
    await open("view=bottom-up");
    const time = row("alpha_work").locator("td").nth(1);
    const first = await time.innerText();
    await time.filter({ hasNotText: first }).waitFor();
    await page.getByLabel("Name of a mark").fill("second half");
    await click("Mark");
    await page.locator(".track", { hasText: "Marks" }).waitFor();
    await click("Pause");
    await page.locator(".badge", { hasText: "Paused" }).waitFor();
    await click("Resume");
    await page.locator(".badge", { hasText: "Collecting" }).waitFor();
    await click("Stop");
    await page.locator(".live").waitFor({ state: "hidden" });
    await settle();
    await assertHotspots();
  },

  async doubleClicks() {
    const commands = [];
    page.on("request", (request) => {
      const command = new URL(request.url()).searchParams.get("command");
      if (command) commands.push(command);
    });
    // The second click comes once the page has dealt with the first.
    const doubleClick = async (name) => {
      await page.getByRole("button", { name, exact: true }).click();
      await page.locator(".live fieldset:enabled").waitFor();
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
      await page.locator(".live fieldset:enabled").waitFor();
    };
    await open("view=bottom-up");
    await page.getByLabel("Name of a mark").fill("once");
    for (const name of ["Mark", "Pause", "Resume"]) await doubleClick(name);
    await click("Stop");
    await page.locator(".live").waitFor({ state: "hidden" });
    assert.deepEqual(commands, ["mark", "pause", "resume", "stop"]);
  },

  async htmlSummary() {
    await page.goto(address);
    const cells = await row("encode").first().locator("td").allInnerTexts();
    assertSameTime(cells[1].trim(), reported("hotspots")[0]["CPU Time"]);
    await page.getByText(MARKUP, { exact: true }).first().waitFor();
    await page.getByRole("application", { name: "Flame graph" }).focus();
    await press("ArrowDown");
    assert.match(await page.getByRole("tooltip").innerText(), /^Total/);
  },
};

try {
  await scenarios[scenario]();
} finally {
  await browser.close();
  assert.deepEqual(mishaps, []);
}
