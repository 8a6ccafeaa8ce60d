<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="push">
    <roleset id="push.01" name="move by pressing">
      <aliases>
        <alias pos="v">push</alias>
      </aliases>
      <roles>
        <role descr="who presses" f="PAG" n="0">
          <rolelinks>
            <rolelink class="shoving-908" resource="VerbNet" version="verbnet3.3">agent</rolelink>
            <rolelink class="shoving-908" resource="VerbNet" version="verbnet3.4">agent</rolelink>
          </rolelinks>
        </role>
        <role descr="what is pressed" f="PPT" n="1">
          <rolelinks>
            <rolelink class="shoving-908" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="shoving-908" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
        <role descr="where it goes" f="DIR" n="2">
          <rolelinks>
            <rolelink class="shoving-908" resource="VerbNet" version="verbnet3.3">destination</rolelink>
            <rolelink class="shoving-908" resource="VerbNet" version="verbnet3.4">destination</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="shoving-908" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="shoving-908" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
