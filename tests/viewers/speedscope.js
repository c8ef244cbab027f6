// speedscope's package holds only the built application, so its importer runs in the browser.

import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { withPage } from "./browser.js";

const APPLICATION = new URL("node_modules/speedscope/dist/release/index.html", import.meta.url);

/**
 * Opens the file, and returns what speedscope then saves in its own format.
 * @param {string} path
 */
export async function readInSpeedscope(path) {
    let saved;
    const openAndSave = async (page) => {
        await page.locator("input[type=file]").setInputFiles(path);
        const download = page.waitForEvent("download");
        await page.getByText("Export").click();
        saved = JSON.parse(await readFile(await (await download).path(), "utf8"));
    };
    await withPage(fileURLToPath(APPLICATION), openAndSave, { isOurs: false });
    return saved;
}
