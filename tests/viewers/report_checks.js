// What a reader does with a report. test_report.py says which scene each check is given.

import assert from "node:assert/strict";

const rowOf = (page, name) =>
    page.locator(".row", { has: page.locator(".name", { hasText: name }) });
const rowNames = async (page) =>
    (await page.locator(".row .name").allTextContents()).map((text) => text.split(" ")[0]);
const boxes = (page) => page.locator(".box").allTextContents();
const tooltip = (page) => page.getByRole("tooltip").innerText();

async function millisecondsInView(page) {
    const [number, unit] = (await page.locator("#timeline output").textContent()).split(" ");
    return number * { s: 1e3, ms: 1, µs: 1e-3 }[unit];
}

/** Points at a part of a thread's row, at `share` of the way across the view. */
async function pointAt(page, name, part, share) {
    await rowOf(page, name).locator(".name").scrollIntoViewIfNeeded();
    const across = await rowOf(page, name).locator(".unrecorded").boundingBox();
    const { y, height } = await rowOf(page, name).locator(part).last().boundingBox();
    await page.mouse.move(across.x + across.width * share, y + height / 2);
}

export async function chain(page, summary) {
    const sections = await page.locator("section").evaluateAll((all) => all.map(({ id }) => id));
    assert.deepEqual(sections, ["verdict", "recent", "timeline", "flame"]);
    assert.equal(await page.locator("h1").textContent(), `lock ${summary}`);
    assert.deepEqual((await rowNames(page)).slice(0, 3), ["render", "loader", "journal"]);
    const guilty = await page.locator(".guilty span:first-child").allTextContents();
    assert.deepEqual(guilty.slice(0, 2), ["cache_get", "journal_append"]);

    assert.ok((await page.locator(".column").count()) > 10);
    const marked = await page.locator(".column.marked .value").boundingBox();
    const threshold = await page.locator(".threshold").boundingBox();
    assert.ok(marked.y < threshold.y && threshold.y < marked.y + marked.height);

    const top = async (name) => (await rowOf(page, name).locator(".unrecorded").boundingBox()).y;
    const arrow = await page.locator(".wake").first().boundingBox();
    assert.ok(
        arrow.y < (await top("render")) + 20 && arrow.y + arrow.height > (await top("loader")),
    );
}

export async function hover(page) {
    await pointAt(page, "render", ".unrecorded", 0.5);
    assert.match(
        await tooltip(page),
        /blocked: lock.*woken by loader.*cache_get.*viewer_scenes.c:\d+.*render_frame/s,
    );
    await pointAt(page, "loader", ".unrecorded", 0.5);
    assert.match(await tooltip(page), /woken by journal.*journal_append/s);
    await pointAt(page, "render", ".span", 0.5);
    assert.match(await tooltip(page), /^task load assets/);
    await page.locator(".box", { hasText: "cache_get" }).hover();
    assert.match(await tooltip(page), /cache_get.*% of the time/s);
    await page.locator("h1").hover();
    assert.ok(await page.getByRole("tooltip").isHidden());
}

export async function zoom(page) {
    const home = await millisecondsInView(page);
    const assertShare = async (share) => {
        const found = (await millisecondsInView(page)) / home;
        assert.ok(Math.abs(found / share - 1) < 0.1, `${found} in view, not ${share}`);
    };
    const drawn = () => rowOf(page, "render").locator(".state.blocked").getAttribute("d");
    const before = await drawn();
    await page.getByLabel("Zoom in").click();
    await assertShare(1 / 2);
    assert.notEqual(await drawn(), before);
    await page.getByText("Reset").click();
    assert.equal(await drawn(), before);

    await pointAt(page, "render", ".unrecorded", 0.25);
    await page.mouse.down();
    await pointAt(page, "render", ".unrecorded", 0.5);
    await page.mouse.up();
    await assertShare(1 / 4);
    await page.keyboard.press("s");
    await assertShare(3 / 8);

    const ticks = () => page.locator(".ticks").textContent();
    const unmoved = await ticks();
    for (let i = 0; i < 5; i++) await page.keyboard.press("d");
    assert.notEqual(await ticks(), unmoved);

    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -100000);
    await page.getByText("10 µs in view").waitFor();
    await page.keyboard.up("Control");
    await page.getByText("Everything").click();
    assert.ok((await millisecondsInView(page)) > home);
    await page.locator(".column").first().click();
    assert.match(await rowOf(page, "render").textContent(), /load assets.*draw/);
}

export async function search(page) {
    await page.keyboard.press("/");
    await page.keyboard.type("JOURNAL_app");
    assert.match(await page.locator("#matches").textContent(), /^1 thread, [1-9]/);
    assert.match(await page.locator(".box.match").textContent(), /^journal_append/);
    assert.equal(await rowOf(page, "loader").locator(".match").count(), 1);
    assert.equal(await rowOf(page, "render").locator(".match").count(), 0);
    await page.getByLabel("Search").fill("(nothing[");
    assert.equal(await page.locator(".match").count(), 0);
}

export async function themes(page) {
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    await page.getByText("Light theme").waitFor();
    assert.notEqual(await paper(), light);
    await page.getByText("Light theme").click();
    assert.equal(await paper(), light);
}

export async function flame(page) {
    const width = async (name) =>
        (await page.locator(".box", { hasText: name }).boundingBox()).width;
    const share = (await width("sort_triangles")) / (await width("rebuild_mesh"));
    assert.ok(share > 0.5 && share < 0.9, `sort_triangles has ${share} of its caller`);
    assert.ok(await page.locator("#flame table").isHidden());

    await page.getByRole("switch").check();
    assert.ok((await boxes(page)).some((text) => /^rebuild_mesh · \+\d+ ms/.test(text)));
    assert.match(await page.locator("#flame table").innerText(), /sort_triangles.*load assets/s);
    await page.locator(".box", { hasText: "render_frame" }).hover();
    assert.match(await tooltip(page), /usually [1-9]/);

    await page.locator(".box", { hasText: "sort_triangles" }).click();
    assert.equal(await width("sort_triangles"), await width("render_frame"));
}

export async function crowd(page) {
    assert.ok(!(await rowNames(page)).includes("pool"));
    await page.getByLabel(/Show 4,00\d idle threads/).check();
    const first = await page.locator(".row .name").last().textContent();
    assert.match(first, /^pool/);
    await page.locator(".rows").evaluate((rows) => rows.scrollTo(0, rows.scrollHeight / 2));
    await page.getByText(first).waitFor({ state: "detached" });
    assert.ok((await page.locator(".row").count()) < 50);

    await page.getByLabel(/idle threads/).uncheck();
    await page.getByLabel("Search").fill("await_job");
    assert.match(await page.locator("#matches").textContent(), /^4,000 threads/);
    await page.locator(".row .label").first().click();
    assert.match(await page.locator(".box.match").textContent(), /^await_job/);
}

export async function hostile(page, name) {
    assert.ok((await page.title()).includes(name));
    assert.ok((await page.locator(".guilty").textContent()).includes(name));
    assert.ok((await boxes(page)).some((text) => text.includes(name)));
    await pointAt(page, "</script>", ".unrecorded", 0.5);
    assert.ok((await tooltip(page)).includes(name));
    await page.getByLabel("Search").fill("</script>");
    assert.equal(await page.locator(".box.match").count(), 2);
    assert.equal(await page.locator("img").count(), 0);
}

export async function overview(page, listed) {
    const groups = JSON.parse(listed);
    const spikes = groups.reduce((sum, { count }) => sum + count, 0);
    assert.equal(await page.locator("#history .marker").count(), spikes);
    for (const { id, count } of groups) {
        const row = page.locator("tr", { hasText: id });
        assert.equal(await row.locator(".number").first().textContent(), String(count));
    }

    await page.getByLabel("Search").fill("journal_append");
    assert.equal(await page.locator("#history .marker").count(), 2);
    await page.locator("#history .marker").last().hover();
    assert.match(await tooltip(page), /lock in studio.render/);
    await page.locator("#problems a").first().click();
    await rowOf(page, "loader").waitFor();
    await page.getByText("All spikes").click();
    await page.locator("#problems").waitFor();
}

export async function empty(page) {
    assert.equal(await page.locator("h1").textContent(), "No spikes are stored");
}
