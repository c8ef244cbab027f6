// node checks.js CHECK FILE [ARGUMENT]: one check in the browser, for the tests in this folder.

import { withPage } from "./browser.js";
import * as report from "./report_checks.js";
import { readInSpeedscope } from "./speedscope.js";

const [check, path, argument] = process.argv.slice(2);
if (check === "speedscope") console.log(JSON.stringify(await readInSpeedscope(path)));
else await withPage(path, (page) => report[check](page, argument));
