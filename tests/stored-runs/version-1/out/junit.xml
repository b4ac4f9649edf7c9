<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="batch.yml" tests="5" failures="0" errors="2" skipped="0" time="3.534">
  <testsuite name="batch.yml" tests="5" failures="0" errors="2" skipped="0" time="3.534" timestamp="2027-01-02T13:48:11.112Z">
    <testcase classname="prepare" name="prepare" time="1.387"/>
    <testcase classname="train/1" name="train (0.1)" time="1.413"/>
    <testcase classname="train/2" name="train (0.01)" time="2.114"/>
    <testcase classname="killed" name="killed" time="0.000">
      <error message="it has not ended: the run is under way, or was killed"></error>
    </testcase>
    <testcase classname="last" name="last" time="0.000">
      <error message="it has not ended: the run is under way, or was killed"></error>
    </testcase>
  </testsuite>
</testsuites>
