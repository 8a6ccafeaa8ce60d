<?xml version="1.0" encoding="utf-8" standalone="no"?>
<!DOCTYPE frameset SYSTEM "frameset.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<frameset>
  <predicate lemma="seem">
    <roleset id="seem.01" name="give an impression">
      <aliases>
        <alias pos="v">seem</alias>
      </aliases>
      <roles>
        <role descr="what gives the impression" f="PPT" n="1">
          <rolelinks>
            <rolelink class="seeming-906" resource="VerbNet" version="verbnet3.3">theme</rolelink>
            <rolelink class="seeming-906" resource="VerbNet" version="verbnet3.4">theme</rolelink>
          </rolelinks>
        </role>
        <role descr="who has it" f="GOL" n="2">
          <rolelinks/>
        </role>
      </roles>
      <lexlinks>
        <lexlink class="seeming-906" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.3"/>
        <lexlink class="seeming-906" confidence="1.0" resource="VerbNet" src="toy" version="verbnet3.4"/>
      </lexlinks>
    </roleset>
  </predicate>
</frameset>
