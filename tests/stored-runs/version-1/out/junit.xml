<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="batch.yml" tests="5" failures="0" errors="2" skipped="0" time="1.523">
  <testsuite name="batch.yml" tests="5" failures="0" errors="2" skipped="0" time="1.523" timestamp="2027-01-02T14:15:21.735Z">
    <testcase classname="prepare" name="prepare" time="0.431"/>
    <testcase classname="train/1" name="train (0.1)" time="0.490"/>
    <testcase classname="train/2" name="train (0.01)" time="0.545"/>
    <testcase classname="killed" name="killed" time="0.000">
      <error message="it has not ended: the run is under way, or was killed"></error>
    </testcase>
    <testcase classname="last" name="last" time="0.000">
      <error message="it has not ended: the run is under way, or was killed"></error>
    </testcase>
  </testsuite>
</testsuites>
