<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="run">
    <roleset id="run.01" name="be in charge of">
      <aliases>
        <alias pos="v">run</alias>
      </aliases>
      <roles>
        <role descr="who is in charge" f="PAG" n="0">
          <rolelinks>
            <rolelink class="managing-910" resource="VerbNet" version="verbnet3.3">agent</rolelink>
            <rolelink class="managing-910" resource="VerbNet" version="verbnet3.4">agent</rolelink>
          </rolelinks>
        </role>
        <role descr="the business" f="PPT" n="1">
          <rolelinks>
            <rolelink class="managing-910" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="managing-910" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="managing-910" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="managing-910" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
    <roleset id="run.02" name="go fast on foot">
      <aliases>
        <alias pos="v">run</alias>
      </aliases>
      <roles>
        <role descr="who goes" f="PPT" n="0">
          <rolelinks>
            <rolelink class="racing-909" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="racing-909" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
        <role descr="the race or distance" f="LOC" n="1">
          <rolelinks>
            <rolelink class="racing-909" resource="VerbNet" version="verbnet3.3">location</rolelink>
            <rolelink class="racing-909" resource="VerbNet" version="verbnet3.4">location</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="racing-909" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="racing-909" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
