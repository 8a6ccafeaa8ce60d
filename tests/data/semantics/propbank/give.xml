<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="give">
    <roleset id="give.01" name="hand over">
      <aliases>
        <alias pos="v">give</alias>
      </aliases>
      <roles>
        <role descr="who parts with it" f="PAG" n="0">
          <rolelinks>
            <rolelink class="handing-901-1" resource="VerbNet" version="verbnet3.3">agent</rolelink>
            <rolelink class="handing-901-1" resource="VerbNet" version="verbnet3.4">agent</rolelink>
          </rolelinks>
        </role>
        <role descr="what changes hands" f="PPT" n="1">
          <rolelinks>
            <rolelink class="handing-901-1" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="handing-901-1" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
        <role descr="who gets it" f="GOL" n="2">
          <rolelinks>
            <rolelink class="handing-901-1" resource="VerbNet" version="verbnet3.3">recipient</rolelink>
            <rolelink class="handing-901-1" resource="VerbNet" version="verbnet3.4">recipient</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="handing-901-1" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="handing-901-1" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
  <predicate lemma="give_up">
    <roleset id="give_up.02" name="stop doing or having">
      <aliases>
        <alias pos="v">give_up</alias>
      </aliases>
      <roles>
        <role descr="who stops" f="PAG" n="0">
          <rolelinks>
            <rolelink class="quitting-907" resource="VerbNet" version="verbnet3.3">agent</rolelink>
            <rolelink class="quitting-907" resource="VerbNet" version="verbnet3.4">agent</rolelink>
          </rolelinks>
        </role>
        <role descr="what is dropped" f="PPT" n="1">
          <rolelinks>
            <rolelink class="quitting-907" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="quitting-907" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="quitting-907" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="quitting-907" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
