console.log(`saw post ${process.env.STATE_word}`);
