const fs = require("fs");

const word = process.env.INPUT_WORD;
console.log(`saw main ${word}`);
fs.appendFileSync(process.env.GITHUB_OUTPUT, `loud=${word.toUpperCase()}\n`);
fs.appendFileSync(process.env.GITHUB_STATE, `word=${word}\n`);
