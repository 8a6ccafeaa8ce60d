<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="break">
    <roleset id="break.01" name="come or take to pieces">
      <aliases>
        <alias pos="v">break</alias>
      </aliases>
      <roles>
        <role descr="who does the damage" f="PAG" n="0">
          <rolelinks>
            <rolelink class="damaging-902" resource="VerbNet" version="verbnet3.3">agent</rolelink>
            <rolelink class="damaging-902" resource="VerbNet" version="verbnet3.4">agent</rolelink>
          </rolelinks>
        </role>
        <role descr="what is damaged" f="PPT" n="1">
          <rolelinks>
            <rolelink class="damaging-902" resource="VerbNet" version="verbnet3.3">patient</rolelink>
            <rolelink class="damaging-902" resource="VerbNet" version="verbnet3.4">patient</rolelink>
          </rolelinks>
        </role>
        <role descr="tool used" f="MNR" n="2">
          <rolelinks>
            <rolelink class="damaging-902" resource="VerbNet" version="verbnet3.3">instrument</rolelink>
            <rolelink class="damaging-902" resource="VerbNet" version="verbnet3.4">instrument</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="damaging-902" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="damaging-902" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
