console.log(`saw pre ${process.env.INPUT_WORD}`);
