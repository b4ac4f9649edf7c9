<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="batch.yml" tests="5" failures="0" errors="2" skipped="0" time="0.574">
  <testsuite name="batch.yml" tests="5" failures="0" errors="2" skipped="0" time="0.574" timestamp="2027-01-02T17:50:21.678Z">
    <testcase classname="prepare" name="prepare" time="0.204"/>
    <testcase classname="train/1" name="train (0.1)" time="0.248"/>
    <testcase classname="train/2" name="train (0.01)" time="0.220"/>
    <testcase classname="killed" name="killed" time="0.000">
      <error message="it has not ended: the run is under way, or was killed"></error>
    </testcase>
    <testcase classname="last" name="last" time="0.000">
      <error message="it has not ended: the run is under way, or was killed"></error>
    </testcase>
  </testsuite>
</testsuites>
