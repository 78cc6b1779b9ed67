// Drives one Chromium for browser.py: a JSON request on each line of stdin, an answer on stdout.
import { createInterface } from "node:readline";
import axe from "axe-core";
import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-gpu", "--disable-quic"] });
const context = await browser.newContext({ offline: true, permissions: ["clipboard-read", "clipboard-write"] });
context.setDefaultTimeout(120_000);
const page = await context.newPage();

let complaints = [];
page.on("console", (message) => ["error", "warning"].includes(message.type()) && complaints.push(message.text()));
page.on("pageerror", (error) => complaints.push(String(error.stack)));
page.on("request", (request) => request.isNavigationRequest() && request.url().startsWith("file:") || complaints.push(`requested ${request.url()}`));

const settle = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

const actions = {
  async open(url, colorScheme, width) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    await page.goto(url);
  },
  async audit() {
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"], preload: false }));
    return violations.filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target}: ${node.failureSummary}`));
  },
  // Any method of Playwright's page, such as "click" or "keyboard.press".
  async call(path, ...args) {
    const [first, second] = path.split(".");
    const result = await (second ? page[first][second](...args) : page[first](...args));
    return Buffer.isBuffer(result) ? null : result;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...args] = JSON.parse(line);
  let result = null;
  try {
    result = (await actions[action](...args)) ?? null;
    await settle();
  } catch (error) {
    complaints.push(String(error));
  }
  console.log(JSON.stringify({ result, complaints }));
  complaints = [];
}
await browser.close();
