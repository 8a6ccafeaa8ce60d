<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="send">
    <roleset id="send.01" name="have delivered">
      <aliases>
        <alias pos="v">send</alias>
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
</frameset>
