// A page in headless Chromium that must stay silent and offline.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/**
 * Runs `use` on the file, and fails on any console message, dialog or request for another address.
 * @param {string} path
 * @param {(page: import("playwright-core").Page) => Promise<void>} use
 * @param {{isOurs?: boolean}} [settings] someone else's page may warn, and load the files beside it
 */
export async function withPage(path, use, { isOurs = true } = {}) {
    const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: FLAGS });
    try {
        const page = await browser.newPage({
            viewport: { width: 1200, height: 900 },
            offline: true,
        });
        const address = pathToFileURL(path).href;
        const faults = [];
        page.on("pageerror", (error) => faults.push(error.stack));
        page.on("console", (message) => {
            if (isOurs || message.type() === "error") faults.push(message.text());
        });
        page.on("request", (request) => {
            if (isOurs && request.url() !== address) faults.push(`request for ${request.url()}`);
        });
        page.on("dialog", (dialog) => {
            faults.push(`dialog: ${dialog.message()}`);
            return dialog.dismiss();
        });
        await page.goto(address);
        await use(page).catch((error) => faults.push(error.stack));
        assert.equal(faults.length, 0, faults.join("\n"));
    } finally {
        await browser.close();
    }
}
