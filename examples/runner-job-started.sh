#!/bin/bash
# A job hook for GitHub's runner: each job waits for two cards, and holds them until it ends.
# Name this file in the runner's .env, as ACTIONS_RUNNER_HOOK_JOB_STARTED=/PATH/TO/THIS/FILE.
# The hook's parent is Runner.Worker, the process that lasts as long as the job.
jobexec lease --accel nvidia:2 --while "$PPID" >>"$GITHUB_ENV"
