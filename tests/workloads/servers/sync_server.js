// A server whose requests "hash" and "exec" hold up its event loop.
"use strict";

const childProcess = require("child_process");
const crypto = require("crypto");
const net = require("net");

function hashPasswords() {
  for (const end = Date.now() + 700; Date.now() < end; ) {
    crypto.pbkdf2Sync("password", "salt", 20000, 64, "sha512");
  }
}

function runCommand() {
  childProcess.execSync("exec sleep 0.7");
}

net
  .createServer((connection) =>
    connection.once("data", (request) => {
      ({ "hash\n": hashPasswords, "exec\n": runCommand })[request]?.();
      connection.end("done\n");
    }),
  )
  .listen(process.argv[2]);
