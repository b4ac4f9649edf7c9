<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="workflow.yml" tests="2" failures="1" errors="0" skipped="0" time="0.016">
  <testsuite name="workflow.yml" tests="2" failures="1" errors="0" skipped="0" time="0.016" timestamp="2027-01-04T14:31:49.965Z">
    <testcase classname="train" name="train" time="0.010"/>
    <testcase classname="publish" name="publish" time="0.005">
      <failure message="step 1 (Run test -n) failed with exit code 1">--- Step 1: Run test -n
Error: step 1 (Run test -n) failed with exit code 1
--- Step 2 is skipped: an earlier step failed
--- Step 3 is skipped: an earlier step failed
</failure>
    </testcase>
  </testsuite>
</testsuites>
